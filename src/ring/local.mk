libluatop_a_SOURCES += \
	src/ring/reader_link.c src/ring/reader_link.h \
	src/ring/records.h \
	src/ring/ring.c src/ring/ring.h
