libluatop_a_SOURCES += \
	src/holders/build.c src/holders/build.h \
	src/holders/compare.c src/holders/compare.h \
	src/holders/dominators.c src/holders/dominators.h \
	src/holders/draft.c src/holders/draft.h \
	src/holders/graph.c src/holders/graph.h \
	src/holders/graph_state.h \
	src/holders/grouping.c src/holders/grouping.h \
	src/holders/holders.c src/holders/holders.h \
	src/holders/retention.c src/holders/retention.h \
	src/holders/routes.c src/holders/routes.h \
	src/holders/steps.c src/holders/steps.h
