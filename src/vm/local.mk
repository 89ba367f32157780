libcollector_a_SOURCES += \
	src/vm/check.c src/vm/check.h src/vm/running.h \
	src/vm/definitions.c src/vm/definitions.h \
	src/vm/layout.h \
	src/vm/library.h \
	src/vm/opcodes.h
