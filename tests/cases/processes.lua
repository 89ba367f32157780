-- A forked child carries on in the profile. A Lua that the script starts finds no trace of luatop.
local probe = require "probe"
local function work() end --> calls=1200000
local function many() for _ = 1, 600000 do work() end end --> calls=2
io.stdout:setvbuf "no"
local child = probe.fork()
coroutine.wrap(many)()
if child == 0 then
  print("child", debug.gethook())
  os.exit(7, true)
end
print(probe.wait(child) / 256)
print(os.execute(arg[-1] .. [[ -e "print(debug.gethook())"; env | grep ^LUA_INIT]]))
local function afterwards() probe.sleep(0.02) end --> calls=1 incl>0.015
afterwards()
