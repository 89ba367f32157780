libluatop_a_SOURCES += \
	src/ring/abort_table.c src/ring/abort_table.h \
	src/ring/heap_request.h \
	src/ring/reader_link.c src/ring/reader_link.h \
	src/ring/records.h \
	src/ring/ring.c src/ring/ring.h
