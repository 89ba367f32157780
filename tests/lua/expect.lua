-- Assertions for the cases in tests/module.
local luatop = require "luatop"
local expect = {}

function expect.equal(found, expected, what)
  if found ~= expected then
    error(("%s is %s, not %s"):format(what or "it", tostring(found), tostring(expected)), 2)
  end
end

function expect.match(text, pattern)
  if not tostring(text):find(pattern) then error(("no %q in %s"):format(pattern, text), 2) end
end

function expect.error(pattern, f, ...)
  local ok, message = pcall(f, ...)
  if ok then error("no error with " .. pattern, 2) end
  if not message:find(pattern) then error(("no %q in %s"):format(pattern, message), 2) end
end

-- The only row with that name, or nil.
function expect.row(name)
  local found
  for _, row in ipairs(luatop.rows()) do
    if row["function"] == name then
      assert(not found, "two rows for " .. name)
      found = row
    end
  end
  return found
end

-- A function with no row has no calls.
function expect.calls(name, count)
  local calls = (expect.row(name) or { calls = 0 }).calls
  if calls ~= count then error(("%s has %d calls, not %d"):format(name, calls, count), 2) end
end

-- For how long this thread has been ready without running.
local function delay_ns()
  local file = io.open "/proc/thread-self/schedstat"
  if not file then return 0 end
  local _, delay = file:read("*n", "*n")
  file:close()
  return delay or 0
end
local first_delay_ns = delay_ns()

-- Time in which the thread was ready is nobody's, and the scheduler does not say when that was. So
-- it may have been taken from a sleep. Valgrind runs one thread at a time, which leaves no sense in
-- the times.
function expect.slept(row, seconds)
  if row.incl_ns + delay_ns() - first_delay_ns < 0.9e9 * seconds and not VALGRIND then
    error(("%s took %d ns, not %g s"):format(row["function"], row.incl_ns, seconds), 2)
  end
end

function expect.written(format)
  local path = os.tmpname()
  assert(luatop.write(path, format))
  local file = assert(io.open(path, "rb"))
  os.remove(path)
  local text = file:read "*a"
  file:close()
  return text
end

-- The names of the functions that called `name`, sorted, with commas between.
function expect.callers(name, names)
  local seen, list, caller = {}, {}, nil
  local known = {}
  for key, id, text in expect.written("callgrind"):gmatch "\n(c?fn)=%((%d+)%) ?([^\n]*)" do
    known[id] = known[id] or text:gsub(" [(%[].*$", "")
    if key == "fn" then
      caller = known[id]
    elseif known[id] == name and not seen[caller] then
      seen[caller], list[#list + 1] = true, caller
    end
  end
  table.sort(list)
  local found = table.concat(list, ",")
  if found ~= names then error(("%s is called by %s, not %s"):format(name, found, names), 2) end
end

return expect
