libluatop_a_SOURCES += \
	src/vm/call_site.c src/vm/call_site.h \
	src/vm/check.c src/vm/check.h \
	src/vm/code.c src/vm/code.h \
	src/vm/definitions.c src/vm/definitions.h \
	src/vm/elf_image.c src/vm/elf_image.h \
	src/vm/gc_watch.c src/vm/gc_watch.h \
	src/vm/instruction.c src/vm/instruction.h \
	src/vm/layout.h \
	src/vm/libraries.c src/vm/libraries.h \
	src/vm/makers.c src/vm/makers.h \
	src/vm/lines.c src/vm/lines.h \
	src/vm/marks.h \
	src/vm/memory.c src/vm/memory.h \
	src/vm/naming.c src/vm/naming.h \
	src/vm/opcodes.h \
	src/vm/roles.c src/vm/roles.h \
	src/vm/running.h \
	src/vm/state_facts.c src/vm/state_facts.h \
	src/vm/states.c src/vm/states.h \
	src/vm/walk.c src/vm/walk.h
