-- A function that is dumped and loaded again is still the same definition.
local load = loadstring or load
local function job(x) return x + 1 end --> calls=3 name=job
job(1)
for _ = 1, 2 do load(string.dump(job))(1) end
