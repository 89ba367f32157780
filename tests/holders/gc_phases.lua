-- gc_phases.lua SEEDS: walks between small steps of the gc, and in every kind of hook, while objects
-- die. The module fails a walk that reports a block which has been freed.
local walker, support = require "walker", require "support"
local CALL, RETURN, LINE, COUNT = 0, 1, 2, 3

local function walk_both()
  local counted, reached = walker.census(), walker.walk()
  support.check(counted == reached, "the census has %d bytes, and the walk %d", counted, reached)
end

local function finalized(object)
  local userdata = support.userdata(8, object)
  debug.setmetatable(userdata, { __gc = function() walker.census() end })
end

-- Its registers reach beyond the room that a hook is given, and die in its return event.
local many_locals = support.load("local make = ... local " .. ("_, "):rep(60) .. "_ = " ..
  ("make(), "):rep(60) .. "make()")

for seed = 1, tonumber((...)) do
  local random, kept = support.random(seed), {}
  if support.version == 5.2 or support.version >= 5.4 then
    collectgarbage(seed % 2 == 0 and "generational" or "incremental")
  end
  for _ = 1, 12 do
    local objects = support.random_objects(random, 30)
    kept[random(4)] = objects[random(#objects)]
    finalized(objects[random(#objects)])
    objects = nil
    for _ = 1, random(4) do
      collectgarbage("step", 0)
      walk_both()
    end
    walker.walk_at(({ CALL, RETURN, LINE, COUNT })[random(4)], random(40), random(3) == 1)
    support.random_objects(random, 40)
    walker.result()
  end
  walker.walk_at(RETURN, 62, seed % 2 == 0)
  many_locals(function() return random(2) == 1 and {} or ("x"):rep(random(90)) end)
  walker.result()
end
