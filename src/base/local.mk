libluatop_a_SOURCES += \
	src/base/array.c src/base/array.h \
	src/base/clock.c src/base/clock.h \
	src/base/error.c src/base/error.h \
	src/base/map.c src/base/map.h \
	src/base/portion.h \
	src/base/sort.c src/base/sort.h \
	src/base/text.c src/base/text.h \
	src/base/units.c src/base/units.h \
	src/base/unlikely.h
