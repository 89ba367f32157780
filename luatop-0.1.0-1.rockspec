-- `luarocks make` builds and installs the module alone; the command comes from `make install`.
local release = "0.1.0"
rockspec_format = "3.0"
package = "luatop"
version = release .. "-1"
source = { url = "file://luatop-" .. release .. ".tar.gz" }
description = {
  summary = "A profiler for Lua 5.4: exact calls, lines, opcodes and memory",
  license = "MIT",
}
supported_platforms = { "linux" }
dependencies = { "lua >= 5.4, < 5.5" }
external_dependencies = {
  JANSSON = { header = "jansson.h", library = "jansson" },
  ZLIB = { header = "zlib.h", library = "z" },
}
build = {
  type = "command",
  -- Whole folders, so that no list is kept twice; the linker drops what the module does not use.
  build_command = [[mkdir -p build-rock && $(CC) $(CFLAGS) $(LIBFLAG) -o build-rock/luatop.so \
    -std=c11 -pthread -fvisibility=hidden -ffunction-sections -fdata-sections \
    -D_GNU_SOURCE -DPACKAGE_VERSION='"]] .. release .. [["' -DPACKAGE_STRING='"luatop " PACKAGE_VERSION' \
    -Isrc -I'$(LUA_INCDIR)' -I'$(JANSSON_INCDIR)' -I'$(ZLIB_INCDIR)' \
    src/module/*.c src/analysis/*.c src/base/*.c src/export/*.c src/os/*.c src/profile/*.c \
    src/ring/*.c src/trace/*.c src/vm/*.c \
    `find src/collector -name '*.c' ! -name attach.c ! -name preload.c` \
    -Wl,--gc-sections,-z,nodelete -L'$(JANSSON_LIBDIR)' -L'$(ZLIB_LIBDIR)' -ljansson -lz -ldl]],
  install = { lib = { luatop = "build-rock/luatop.so" } },
  copy_directories = {},
}
