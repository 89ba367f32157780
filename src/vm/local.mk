libluatop_a_SOURCES += \
	src/vm/abort_reasons.c src/vm/abort_reasons.h \
	src/vm/allocation_place.c src/vm/allocation_place.h \
	src/vm/api.c src/vm/api.h \
	src/vm/bytecode.c src/vm/bytecode.h \
	src/vm/call_site.c src/vm/call_site.h \
	src/vm/check.c src/vm/check.h \
	src/vm/check_heap.c src/vm/check_heap.h \
	src/vm/check_luajit.c src/vm/check_luajit.h \
	src/vm/code.c src/vm/code.h \
	src/vm/common_api.h \
	src/vm/definitions.c src/vm/definitions.h \
	src/vm/elf_image.c src/vm/elf_image.h \
	src/vm/facts.h \
	src/vm/finalizers.c src/vm/finalizers.h \
	src/vm/frames.h \
	src/vm/gc.c src/vm/gc.h \
	src/vm/gc_steps.c src/vm/gc_steps.h \
	src/vm/gc_watch.c src/vm/gc_watch.h \
	src/vm/heap_list.c src/vm/heap_list.h \
	src/vm/heap_objects.c src/vm/heap_objects.h \
	src/vm/heap_request.h \
	src/vm/heap_stream.h \
	src/vm/heap_tables.c src/vm/heap_tables.h \
	src/vm/heap_threads.c src/vm/heap_threads.h \
	src/vm/heap_walk.c src/vm/heap_walk.h \
	src/vm/heap_walker.c src/vm/heap_walker.h \
	src/vm/identify.c src/vm/identify.h \
	src/vm/instruction.c src/vm/instruction.h \
	src/vm/jit_engine.c src/vm/jit_engine.h \
	src/vm/layout.h \
	src/vm/libraries.c src/vm/libraries.h \
	src/vm/lines.c src/vm/lines.h \
	src/vm/listing.c src/vm/listing.h \
	src/vm/luajit/abort_event.c src/vm/luajit/abort_event.h \
	src/vm/luajit/bindings.c src/vm/luajit/bindings.h \
	src/vm/luajit/bytecode.h \
	src/vm/luajit/ffi.c src/vm/luajit/ffi.h \
	src/vm/luajit/frames.c src/vm/luajit/frames.h \
	src/vm/luajit/interpreter.c src/vm/luajit/interpreter.h \
	src/vm/luajit/running.c src/vm/luajit/running.h \
	src/vm/luajit/traces.c src/vm/luajit/traces.h \
	src/vm/luajit_gc.c src/vm/luajit_gc.h \
	src/vm/luajit_hook_frames.h \
	src/vm/makers.c src/vm/makers.h \
	src/vm/marks.h \
	src/vm/memory.c src/vm/memory.h \
	src/vm/naming.c src/vm/naming.h \
	src/vm/objects.c src/vm/objects.h \
	src/vm/opcodes.h \
	src/vm/roles.c src/vm/roles.h \
	src/vm/running.h \
	src/vm/safe_points.c src/vm/safe_points.h \
	src/vm/state_facts.c src/vm/state_facts.h \
	src/vm/states.c src/vm/states.h \
	src/vm/tables.c src/vm/tables.h \
	src/vm/version.h \
	src/vm/versions/lua_5_1.h \
	src/vm/versions/lua_5_2.h \
	src/vm/versions/lua_5_3.h \
	src/vm/versions/lua_5_4.h \
	src/vm/versions/lua_5_5.h \
	src/vm/versions/luajit.h \
	src/vm/walk.c src/vm/walk.h \
	src/vm/workarounds.h
