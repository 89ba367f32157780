-- Many processes or states under tests/sample/workers, as $JOB says. At the end it prints the
-- processor seconds and the peak KiB of its parent, which is luatop, and its own peak.
local count = ...

local function work(steps)
  local x = 0
  for i = 1, steps do x = x + i end
end
local function light() work(1e5) end
local function heavy() work(3e5) end

local function read(name, process)
  local file <close> = io.open(("/proc/%s/%s"):format(process or host.parent(), name))
  return file:read("a")
end

local function seconds()
  local user, system = read("stat"):match("%)" .. (" %S+"):rep(11) .. " (%d+) (%d+)")
  return (user + system) / 100
end

local function report(used)
  local peak = "VmHWM:%s*(%d+)"
  print(used, read("status"):match(peak), read("status", "self"):match(peak))
end

local function start(job)
  local pid = host.fork()
  if pid == 0 then
    job()
    os.exit(true)
  end
  return pid
end

local function run_for(duration)
  local finish = os.clock() + duration
  repeat work(1e4) until os.clock() > finish
end

local jobs = {}

-- It reports the seconds used in each second, once all workers have been found.
function jobs.blocked()
  local pids = {}
  for i = 2, count do pids[i - 1] = start(host.pause) end
  os.execute("exec sleep 2")
  local before = seconds()
  os.execute("exec sleep 10")
  report((seconds() - before) / 10)
  if count > 1 then os.execute("kill " .. table.concat(pids, " ")) end
end

function jobs.busy()
  for _ = 1, count do
    start(function() for _ = 1, 200 do light() heavy() end end)
  end
  while host.wait() > 0 do end
  report(seconds())
end

function jobs.forks()
  for _ = 1, count do
    start(function() work(100) end)
    host.wait()
  end
  report(seconds())
end

function jobs.interpreters()
  os.execute(("for i in $(seq %d); do $LUA -e 'tostring(1)'; done"):format(count))
  report(seconds())
end

function jobs.requests()
  work(100)
  if count == tonumber(os.getenv("COUNT")) then report(seconds()) end
end

-- Each state runs for long enough to be sampled.
function jobs.states()
  return function(number)
    run_for(0.005)
    if number == tonumber(os.getenv("COUNT")) then
      report(seconds())
      os.exit(true)
    end
  end
end

return jobs[os.getenv("JOB")]()
