-- Zones.
local luatop, expect, probe = require "luatop", require "expect", require "probe"
local cases = {}

local function inside() end
local function after() end

function cases.a_zone_shows_as_a_function()
  local function frame()
    do
      local _ <close> = luatop.zone "physics"
      inside()
      probe.sleep(0.01)
    end
    after()
  end
  luatop.start()
  for _ = 1, 3 do frame() end
  luatop.stop()
  local row, opener = expect.row "physics", expect.row "frame"
  expect.equal(row.calls, 3)
  expect.equal(row.file, opener.file)
  expect.equal(row.line, opener.line + 2)
  expect.slept(row, 0.03)
  assert(row.incl_ns <= opener.incl_ns)
  expect.callers("physics", "frame")
  expect.callers("inside", "physics")
  expect.callers("after", "frame")
end

function cases.zones_nest_in_every_mode()
  local function frame()
    local _ <close> = luatop.zone "outer"
    do
      local _ <close> = luatop.zone "inner"
      inside()
    end
    after()
  end
  for _, mode in ipairs { "calls", "lines", "opcodes" } do
    luatop.start { mode = mode, memory = true }
    frame()
    frame()
    luatop.stop()
    expect.calls("inner", 2)
    expect.callers("outer", "frame")
    expect.callers("inside", "inner")
    expect.callers("after", "outer")
    expect.written "luatop"
    luatop.reset()
  end
end

function cases.one_name_is_one_row()
  luatop.start()
  for i = 1, 200 do
    local _ <close> = luatop.zone(("long"):rep(20) .. i % 2)
    collectgarbage "step"
  end
  do local _ <close> = luatop.zone(("long"):rep(20) .. 0) end
  expect.calls(("long"):rep(20) .. 0, 101)
  expect.calls(("long"):rep(20) .. 1, 100)
end

function cases.a_zone_ends_with_its_opener()
  local function forgets() KEPT = luatop.zone "forgotten" end
  local function fails() local _ <close> = luatop.zone "failing" error() end
  local function passes_on() luatop.zone "left" return inside() end
  local function driver()
    forgets()
    after()
    pcall(fails)
    after()
    passes_on()
    after()
    do local _ <close> = KEPT end
    after()
  end
  luatop.start()
  driver()
  driver()
  expect.callers("after", "driver")
  expect.callers("driver", "cases.a_zone_ends_with_its_opener")
  for _, name in ipairs { "forgotten", "failing", "left" } do expect.calls(name, 2) end
end

function cases.a_stale_zone_does_not_end_another()
  local function opens() local zone = luatop.zone "stale" return zone end
  local function closes(stale)
    local _ <close> = luatop.zone "fresh"
    do local _ <close> = stale end
    inside()
  end
  luatop.start()
  closes(opens())
  expect.callers("inside", "fresh")
end

function cases.closing_a_zone_ends_those_left_open_in_it()
  luatop.start()
  do
    local _ <close> = luatop.zone "closed"
    luatop.zone "left open"
  end
  after()
  expect.callers("after", "cases.closing_a_zone_ends_those_left_open_in_it")
end

function cases.a_zone_sleeps_with_its_coroutine()
  local function worker()
    local _ <close> = luatop.zone "waiting"
    coroutine.yield()
    inside()
  end
  luatop.start()
  local finished, closed = coroutine.create(worker), coroutine.create(worker)
  coroutine.resume(finished)
  coroutine.resume(closed)
  after()
  coroutine.resume(finished)
  coroutine.close(closed)
  after()
  expect.calls("waiting", 2)
  expect.callers("inside", "waiting")
  expect.callers("after", "cases.a_zone_sleeps_with_its_coroutine")
end

function cases.a_zone_may_span_start_and_stop()
  local function driver()
    do
      local _ <close> = luatop.zone "before"
      luatop.start()
    end
    after()
    do
      local _ <close> = luatop.zone "during"
      luatop.stop()
    end
    luatop.start()
    after()
  end
  driver()
  expect.calls("before", 0)
  expect.calls("during", 1)
  expect.callers("after", "driver")
end

function cases.a_zone_outlasts_reset_and_reading()
  luatop.start()
  local _ <close> = luatop.zone "open"
  luatop.reset()
  luatop.report()
  inside()
  expect.callers("inside", "open")
end

function cases.any_name_stays_text()
  luatop.start()
  for _, name in ipairs { "", "a\0b", "\27[2J\n", "\xff", ("x"):rep(100000) } do
    local _ <close> = luatop.zone(name)
  end
  luatop.stop()
  local zones = 0
  for _, row in ipairs(luatop.rows()) do
    local name = row["function"]
    assert(#name > 0 and utf8.len(name) and not name:find "%c", name)
    zones = zones + (row.calls == 1 and row.file ~= "[C]" and 1 or 0)
  end
  expect.equal(zones, 5)
  expect.written "luatop"
end

return cases
