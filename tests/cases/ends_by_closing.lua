-- os.exit may close the state from inside a coroutine; pending handlers then run and are counted. --> lua>=5.4
local function release() print "released" end --> calls=1
local _ <close> = setmetatable({}, { __close = release })
local function quit() os.exit(4, true) end --> calls=1
coroutine.wrap(quit)()
