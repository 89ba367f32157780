libluatop_a_SOURCES += \
	src/ring/records.h \
	src/ring/ring.c src/ring/ring.h
