libluatop_a_SOURCES += \
	src/export/csv.c src/export/text.c src/export/writers.h \
	src/export/export.c src/export/export.h \
	src/export/file.c src/export/file.h \
	src/profile/compare.c src/profile/compare.h \
	src/profile/match.c src/profile/match.h
