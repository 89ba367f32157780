-- Hot functions that run only in bursts, each over before a tick could come, keep their time.
local probe = require "probe"
local function spin(n) for _ = 1, n do end end
local function light(n) spin(n) end --> calls=20100
local function heavy(n) spin(n) end --> calls=20100 incl>0.0004
local function serve() light(100) heavy(10000) end --> calls=100 excl<heavy

for _ = 1, 20000 do light(0) heavy(0) end
probe.sleep(0.02)
local function idle() probe.sleep(0.01) end
for _ = 1, 100 do
  idle()
  serve()
end
