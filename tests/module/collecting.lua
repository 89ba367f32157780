-- start, stop and reset.
local luatop, expect, probe = require "luatop", require "expect", require "probe"
local sethook, gethook = debug.sethook, debug.gethook
local cases = {}

local function leaf() end
local function leaves(count) for _ = 1, count do leaf() end end
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end

local MODES = { "calls", "lines", "opcodes" }

function cases.nothing_is_collected_before_start()
  leaves(3)
  luatop.stop()
  luatop.reset()
  expect.equal(debug.gethook(), nil)
  expect.equal(#luatop.rows(), 0)
  expect.match(luatop.report(), "FUNCTION")
  expect.match(expect.written "csv", "^function,file,line,calls,[^\n]*\n$")
end

function cases.counts_are_exact_in_every_mode()
  for _, mode in ipairs(MODES) do
    for _, memory in ipairs { false, true } do
      luatop.start { mode = mode, memory = memory }
      fib(15)
      luatop.stop()
      expect.calls("fib", 1973)
      luatop.reset()
    end
  end
end

function cases.more_events_than_the_ring_holds()
  local count = VALGRIND and 1000 or 5000000
  luatop.start()
  leaves(count)
  expect.calls("leaf", count)
end

function cases.start_resumes_and_stop_keeps()
  luatop.start()
  luatop.start()
  leaves(2)
  luatop.stop()
  luatop.stop()
  leaves(100)
  expect.calls("leaf", 2)
  luatop.start()
  leaves(3)
  expect.calls("leaf", 5)
  expect.calls("leaves", 2)
end

function cases.reset_keeps_collection_on_or_off()
  luatop.start()
  leaves(2)
  luatop.reset()
  leaves(3)
  expect.calls("leaf", 3)
  luatop.stop()
  luatop.reset()
  leaves(4)
  expect.equal(#luatop.rows(), 0)
end

function cases.time_while_stopped_is_nobodys()
  local function nap(seconds) probe.sleep(seconds) end
  local function total()
    local sum = 0
    for _, row in ipairs(luatop.rows()) do sum = sum + row.excl_ns end
    return sum
  end
  luatop.start()
  nap(0.05)
  luatop.stop()
  local before = total()
  expect.slept(expect.row "nap", 0.05)
  nap(0.05)
  expect.equal(total(), before)
end

function cases.start_works_in_mid_stack()
  local function inner()
    luatop.start()
    probe.sleep(0.02)
    leaf()
  end
  local function outer()
    pcall(inner)
    leaves(2)
  end
  outer()
  luatop.stop()
  expect.calls("leaf", 3)
  expect.callers("leaves", "outer")
  for _, name in ipairs { "outer", "inner" } do
    local row = expect.row(name)
    expect.equal(row.calls, 0)
    expect.equal(row.avg_incl_ns, nil)
    expect.slept(row, 0.02)
  end
end

function cases.stop_works_deeper_than_start()
  local function deep(n) if n == 0 then luatop.stop() else deep(n - 1) end end
  for _ = 1, 3 do
    luatop.start()
    deep(9)
  end
  luatop.start()
  leaves(1)
  expect.calls("deep", 30)
  expect.callers("leaves", "cases.stop_works_deeper_than_start")
end

function cases.start_reaches_coroutines_that_exist()
  local function worker()
    while true do
      leaf()
      coroutine.yield()
    end
  end
  local suspended, fresh, wrapped =
    coroutine.create(worker), coroutine.create(worker), coroutine.wrap(worker)
  coroutine.resume(suspended)
  wrapped()
  luatop.start()
  coroutine.resume(suspended)
  coroutine.resume(fresh)
  wrapped()
  probe.schedule(0, 2, suspended)
  luatop.stop()
  wrapped()
  expect.calls("leaf", 5)
  expect.calls("worker", 1)
  expect.callers("leaf", "worker")
  expect.equal(debug.gethook(suspended), nil)
end

function cases.start_in_a_coroutine_reaches_its_resumers()
  local function innermost() luatop.start() leaves(1) end
  local function middle() coroutine.wrap(innermost)() leaves(2) end
  coroutine.wrap(middle)()
  leaves(4)
  coroutine.wrap(function() luatop.stop() leaves(8) end)()
  leaves(16)
  expect.calls("leaf", 7)
  expect.callers("leaves", "cases.start_in_a_coroutine_reaches_its_resumers,innermost,middle")
end

function cases.coroutines_die_and_are_born_while_stopped()
  local function waits() leaf() coroutine.yield() leaf() end
  for _ = 1, 20 do
    luatop.start()
    coroutine.wrap(waits)()
    luatop.stop()
    collectgarbage()
    local new = coroutine.wrap(waits)
    new()
    luatop.start()
    new()
  end
  expect.calls("leaf", 40)
  expect.calls("waits", 20)
  expect.callers("leaf", "waits")
end

-- A new function may take the address of one that was freed unseen.
function cases.functions_die_and_are_born_while_stopped()
  for i = 1, 30 do
    local f = load(("local function f%d() end return f%d"):format(i, i))()
    luatop.start()
    for _ = 1, i do f() end
    luatop.stop()
    f = nil
    collectgarbage()
  end
  for i = 1, 30 do expect.calls("f" .. i, i) end
end

function cases.any_order_keeps_the_count()
  math.randomseed(tonumber(os.getenv "SEED") or 8)
  local running, count = false, 0
  local actions = {
    function() luatop.start() running = true end,
    function()
      if math.random(5) > 1 then return end
      local options = { mode = MODES[math.random(3)], memory = math.random(2) == 1 }
      luatop.start(options)
      running = true
    end,
    function() luatop.stop() running = false end,
    function() if math.random(3) == 1 then luatop.reset() count = 0 end end,
    function() leaf() count = count + (running and 1 or 0) end,
    function() local _ <close> = luatop.zone "zone" leaf() count = count + (running and 1 or 0) end,
    function() expect.calls("leaf", count) end,
    function() expect.written "luatop" end, -- which verifies the profile
    function() collectgarbage() end,
    function() pcall(error) end,
    function() if coroutine.isyieldable() then coroutine.yield() end end,
  }
  local parked = {}
  local function act(depth)
    for _ = 1, 4 do
      local choice = math.random(#actions + (depth < 4 and 4 or 0))
      if actions[choice] then
        actions[choice]()
      elseif choice == #actions + 1 then
        act(depth + 1)
      elseif choice == #actions + 2 then
        local _ <close> = luatop.zone "around"
        act(depth + 1)
      else
        local thread = choice % 2 == 0 and table.remove(parked) or coroutine.create(act)
        assert(coroutine.resume(thread, depth + 1))
        if coroutine.status(thread) ~= "dead" then table.insert(parked, 1, thread) end
      end
    end
  end
  for _ = 1, VALGRIND and 5 or 150 do act(0) end
  expect.calls("leaf", count)
end

function cases.another_mode_keeps_the_figures()
  luatop.start { mode = "lines", memory = true }
  leaves(6)
  luatop.stop()
  luatop.start()
  leaves(1)
  luatop.start { mode = "lines", memory = true }
  leaves(1)
  expect.match(expect.written "lines", ",leaf,8,")
  expect.equal(math.type(expect.row("leaf").alloc_bytes), "integer")

  luatop.start { mode = "opcodes" }
  leaves(2)
  luatop.stop()
  expect.calls("leaf", 10)
  expect.equal(math.type(expect.row("leaf").alloc_bytes), "integer")
  expect.match(expect.written "lines", ",leaf,8,")
  expect.match(expect.written "opcodes", "\nFORLOOP,2,")
end

function cases.an_option_left_out_takes_its_default()
  luatop.start { mode = "lines" }
  leaves(6)
  luatop.start {}
  leaves(1)
  expect.calls("leaf", 7)
  expect.match(expect.written "lines", ",leaf,6,")
end

function cases.a_refused_start_keeps_the_profile()
  luatop.start { mode = "lines" }
  leaves(6)
  expect.error("choose from", luatop.start, { mode = "line", memory = true })
  leaves(1)
  expect.match(expect.written "lines", ",leaf,7,")
end

function cases.memory_is_followed_after_stop()
  local kept = {}
  local function hoard() for i = 1, 100 do kept[i] = { 1, 2, 3, 4 } end end
  hoard()
  collectgarbage "stop"
  luatop.start { memory = true }
  local before = collectgarbage "count"
  hoard()
  local bytes = (collectgarbage "count" - before) * 1024
  luatop.stop()
  local row = expect.row "hoard"
  assert(math.abs(row.alloc_bytes - bytes) <= 256, row.alloc_bytes .. " against " .. bytes)
  expect.equal(row.live_bytes, row.alloc_bytes)
  kept = nil
  collectgarbage()
  assert(expect.row("hoard").live_bytes <= 256)
  expect.equal(expect.row("hoard").alloc_bytes, row.alloc_bytes)
end

function cases.a_lua_hook_is_chained_and_put_back()
  for _, mode in ipairs(MODES) do
    local events = 0
    local function hook() if debug.getinfo(2, "f").func == leaf then events = events + 1 end end
    debug.sethook(hook, "crl", 1000000)
    luatop.start { mode = mode }
    leaves(5)
    luatop.stop()
    expect.equal(events, 15, mode)
    local found, mask, count = debug.gethook()
    expect.equal(found, hook)
    expect.equal(mask .. count, "crl1000000")
    leaves(1)
    debug.sethook()
    expect.equal(events, 18, mode)
    expect.calls("leaf", 5)
    luatop.reset()
  end
end

function cases.a_c_hook_is_chained_and_put_back()
  local LINE_MASK = 4
  local function events_of_leaves()
    local before = probe.events()
    leaves(5)
    return probe.events() - before
  end
  probe.hook(LINE_MASK)
  local alone = events_of_leaves()
  luatop.start()
  expect.equal(events_of_leaves(), alone)
  luatop.stop()
  expect.equal(events_of_leaves(), alone)
  expect.equal(table.concat({ debug.gethook() }, " "), "external hook l 0")
  expect.calls("leaf", 5)
end

function cases.each_coroutine_gets_its_own_hook_back()
  local lines = 0
  local function hook() lines = lines + 1 end
  local hooked, plain = coroutine.create(leaf), coroutine.create(leaf)
  debug.sethook(hooked, hook, "l")
  luatop.start()
  local born = coroutine.create(leaf)
  luatop.stop()
  expect.equal(debug.gethook(hooked), hook)
  for _, thread in ipairs { hooked, plain, born } do coroutine.resume(thread) end
  expect.equal(lines, 1)
  expect.equal(debug.gethook(plain), nil)
  expect.equal(debug.gethook(born), nil)
  expect.calls("leaf", 0)
end

function cases.a_hook_set_while_collecting_outlasts_stop()
  local function hook() end
  luatop.start()
  debug.sethook(hook, "l")
  leaves(2)
  luatop.stop()
  expect.equal(debug.gethook(), hook)
  expect.calls("leaf", 2)
end

function cases.hook_functions_saved_before_start_share_the_hook()
  local lines = 0
  local function hook() if debug.getinfo(2, "f").func == leaf then lines = lines + 1 end end
  luatop.start()
  expect.equal(gethook(), nil)
  sethook(hook, "l")
  leaves(2)
  expect.equal(gethook(), hook)
  sethook()
  leaves(3)
  luatop.stop()
  expect.equal(lines, 2)
  expect.calls("leaf", 5)
  expect.equal(luatop.report():find "not counted", nil)
end

function cases.a_hook_or_a_finalizer_may_steer()
  debug.sethook(function() debug.sethook() luatop.start() end, "l")
  leaves(1)
  leaves(2)
  setmetatable({}, { __gc = function() luatop.stop() end })
  collectgarbage()
  leaves(4)
  setmetatable({}, { __gc = function() luatop.start() end })
  collectgarbage()
  leaves(8)
  expect.calls("leaf", 11)
  expect.callers("leaves", "cases.a_hook_or_a_finalizer_may_steer")
end

function cases.finalizers_may_call_it_while_the_state_closes()
  local function use()
    for _, name in ipairs { "rows", "stop", "start", "reset", "report" } do pcall(luatop[name]) end
    pcall(function() local _ <close> = luatop.zone "late" end)
  end
  EARLY = setmetatable({}, { __gc = use })
  luatop.start { memory = true }
  LATE = setmetatable({}, { __gc = use })
  leaves(1)
  expect.calls("leaf", 1)
end

function cases.the_state_closes_in_the_middle_of_things()
  luatop.start { mode = "lines", memory = true }
  PARKED = coroutine.wrap(function() local _ <close> = luatop.zone "parked" coroutine.yield() end)
  PARKED()
  OPEN = luatop.zone "open"
  expect.calls("parked", 1)
end

function cases.loading_it_again_gives_the_same_profile()
  luatop.start()
  leaves(2)
  package.loaded.luatop = nil
  local again = require "luatop"
  collectgarbage()
  again.start()
  leaves(1)
  again.stop()
  leaves(4)
  expect.calls("leaf", 3)
end

function cases.a_second_state_with_our_hook_and_allocator_is_left_alone()
  luatop.start { memory = true }
  local code = "local function other() return {} end for _ = 1, 2000 do other() end return 'done'"
  expect.equal(probe.beside(code, function() leaves(2000) end), "done")
  expect.calls("leaf", 2000)
  expect.calls("other", 0)
end

local function worker() while true do leaves(coroutine.yield()) end end
local function new_worker()
  local thread = coroutine.create(worker)
  coroutine.resume(thread)
  return thread
end

function cases.every_start_reaches_coroutines_whatever_they_did_while_stopped()
  local workers, expected = {}, 0
  math.randomseed(7)
  luatop.start()
  for round = 1, 200 do
    local collecting = round % 2 == 1
    for _ = 1, 4 do
      local index, action = math.random(12), math.random(5)
      if action == 1 or not workers[index] then
        workers[index] = new_worker()
      elseif action == 2 then
        debug.sethook(workers[index])
      elseif action == 3 then
        workers[index] = nil
        collectgarbage()
      else
        coroutine.resume(workers[index], 3)
        expected = expected + (collecting and 3 or 0)
      end
    end
    if collecting then luatop.stop() else luatop.start() end
  end
  expect.calls("leaf", expected)
end

-- The least processor time of several tries, which other processes cannot lengthen.
local function cost(f)
  local least = math.huge
  for _ = 1, 10 do
    local before = os.clock()
    for _ = 1, 20 do f() end
    least = math.min(least, os.clock() - before)
  end
  return least
end

local function expect_no_growth(small, large)
  assert(VALGRIND or large < 10 * small + 1e-4, ("%g s grew to %g s"):format(small, large))
end

function cases.stop_and_start_take_no_longer_with_many_idle_coroutines()
  local function restart() luatop.stop() luatop.start() end
  luatop.start()
  local small, workers = cost(restart), {}
  for i = 1, VALGRIND and 10 or 20000 do workers[i] = new_worker() end
  expect_no_growth(small, cost(restart))
end

function cases.a_resume_from_unseen_frames_takes_no_longer_on_a_deep_stack()
  local thread = new_worker()
  local function at_depth(depth)
    if depth > 0 then return (at_depth(depth - 1)) end
    debug.sethook(function() coroutine.resume(thread, 0) end, "c")
    local taken = cost(leaf)
    debug.sethook()
    return taken
  end
  luatop.start()
  expect_no_growth(at_depth(0), at_depth(VALGRIND and 10 or 100000))
end

return cases
