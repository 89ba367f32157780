-- For tests/hosts/pool. With $LARGE, the first state calls that program's 100,000 functions once
-- and the second for ever. Otherwise each state does a little.
local worker, state = ...
local large = os.getenv("LARGE")
if large and state == 1 then
  print = function() end
  return assert(loadfile(large))("files")
elseif large then
  return assert(loadfile(large))("files", "busy")
end

local function handle(request) return #tostring(request) end
for request = 1, state % 10 + 1 do handle(request) end
rounds = (rounds or 0) + 1
if worker == 1 and state == 1 and rounds == 2 then print("ready") end
