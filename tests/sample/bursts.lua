-- bursts.lua timer|pipe|socket SECONDS STEPS - does two kinds of work after each wake-up, as a
-- server does. STEPS is the mean length of a burst. It prints the processor seconds of each kind.
local cqueues = require "cqueues"
local way, seconds, steps = arg[1], tonumber(arg[2]), tonumber(arg[3])

local function nap() cqueues.sleep(0.0005 + math.random() * 0.001) end

-- A second process runs this script to wake the first.
if way == "send" then
  local out = steps > 0 and require "socket".connect("127.0.0.1", steps)
  for _ = 1, seconds * 700 do
    nap()
    if out then out:send("\n") else io.write("\n") io.flush() end
  end
  return
end

local function start_sender(port)
  return io.popen(("exec '%s' '%s' send %s %d"):format(arg[-1], arg[0], seconds, port))
end

local ways = {}
function ways.timer()
  local left = seconds * 500
  return function() nap() left = left - 1 return left > 0 end
end
function ways.pipe()
  local pipe = start_sender(0)
  return function() return pipe:read() end
end
function ways.socket()
  local server = assert(require "socket".bind("127.0.0.1", 0))
  local sender = start_sender(tonumber((select(2, server:getsockname()))))
  local client = server:accept()
  return function() return sender and client:receive() end
end

local function first(n) local x = 0 for i = 1, n do x = x + i % 7 end end
local function second(n) local x = 0 for i = 1, n do x = x + i % 7 end end

local wait, in_first, in_second = ways[way](), 0, 0
while wait() do
  local n = math.random(2 * steps)
  local third = math.floor(n / 3)
  local began = os.clock()
  first(third)
  local between = os.clock()
  second(n - third)
  in_first, in_second = in_first + between - began, in_second + os.clock() - between
end
print(in_first, in_second)
