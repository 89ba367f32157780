-- No line event follows a return, a caught error or a resume: the rest of the line is still its own.
local probe = require "probe"
local long = ("x"):rep(4 * 1024 * 1024)
local copy = long:sub(2) .. "y"
local function nothing()
  return
end
local function fail() error() end
local function pause() coroutine.yield() end

-- Comparing long strings takes time, and makes no event.
local function after_return()
  for _ = 1, 300 do
    nothing() local _ = long < copy --> hits=300 line_share>0.5
  end
end
local function after_error()
  for _ = 1, 300 do
    pcall(fail) local _ = long < copy --> line_share>0.5
  end
end
local function after_resume()
  for _ = 1, 300 do
    pause() local _ = long < copy --> line_share>0.5
  end
end

local function all() --> [nothing] incl<after_return [fail] incl<after_error [pause] incl<after_resume
  after_return()
  after_error()
  probe.schedule(0, 301, coroutine.create(after_resume))
end
all()
