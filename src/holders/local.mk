libluatop_a_SOURCES += \
	src/holders/build.h \
	src/holders/compare.h \
	src/holders/graph.h \
	src/holders/holders.h
