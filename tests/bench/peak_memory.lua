-- peak_memory.lua SCRIPT [ARG]...: runs a script, then prints its own and its parent's peak memory.
local function status(process, field)
  local file <close> = assert(io.open("/proc/" .. process .. "/status"))
  return file:read("a"):match(field .. ":%s*(%d+)")
end

dofile(table.remove(arg, 1))
print(("luatop %s KiB, the script %s KiB"):format(status(status("self", "PPid"), "VmHWM"), status("self", "VmHWM")))
