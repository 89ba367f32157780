libluatop_a_SOURCES += \
	src/trace/decoder.c src/trace/decoder.h \
	src/trace/id_map.c src/trace/id_map.h \
	src/trace/peek.c src/trace/peek.h \
	src/trace/reader.c src/trace/reader.h \
	src/trace/reader_thread.c src/trace/reader_thread.h \
	src/trace/time_attribution.c src/trace/time_attribution.h \
	src/trace/writer_process.c src/trace/writer_process.h
