-- Works and sleeps in turns shorter than a sampling interval, as a server does.
-- naps.lua SECONDS prints the percentage of the wall time that it worked.
local cqueues = require "cqueues"
local now, sleep = cqueues.monotime, cqueues.sleep

local function work(n)
  local x = 0
  for i = 1, n do x = x + i end
end

local began, worked = now(), 0
repeat
  local start = now()
  work(math.random(200000))
  worked = worked + now() - start
  sleep(0.0005)
until start - began > tonumber(arg[1])
print(100 * worked / (now() - began))
