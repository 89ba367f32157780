-- `luarocks make` builds and installs the module alone; the command comes from `make install`.
local release = "0.1.0"
rockspec_format = "3.0"
package = "luatop"
version = release .. "-1"
source = { url = "file://luatop-" .. release .. ".tar.gz" }
description = {
  summary = "A profiler for Lua 5.1 to 5.5: exact calls, lines, opcodes and memory",
  license = "MIT",
}
supported_platforms = { "linux" }
dependencies = { "lua >= 5.1, < 5.6" }
external_dependencies = {
  ZLIB = { header = "zlib.h", library = "z" },
}
build = {
  type = "command",
  -- The sources are those of make's libraries, less the command's; the linker drops what is unused.
  build_command = [[mkdir -p build-rock && \
    sh src/export/embed.sh src/export/*.js src/export/*.css >build-rock/svg_assets.c && \
    $(CC) $(CFLAGS) $(LIBFLAG) -o build-rock/luatop.so \
    -std=c11 -pthread -fvisibility=hidden -ffunction-sections -fdata-sections \
    -D_GNU_SOURCE -DPACKAGE_VERSION='"]] .. release .. [["' -DPACKAGE_STRING='"luatop " PACKAGE_VERSION' \
    -Isrc -I'$(ZLIB_INCDIR)' \
    build-rock/svg_assets.c src/module/*.c \
    `grep -Eohw 'src/[a-z0-9_/]+[.]c' src/*/local.mk | grep -Ev '^src/(cli|session|ui)/'` \
    -Wl,--gc-sections,-z,nodelete -L'$(ZLIB_LIBDIR)' -lz -ldl]],
  install = { lib = { luatop = "build-rock/luatop.so" } },
  copy_directories = {},
}
