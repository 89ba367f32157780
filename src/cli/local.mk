libluatop_a_SOURCES += \
	src/cli/options.c src/cli/options.h
