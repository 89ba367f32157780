-- os.exit may close the state from inside a coroutine, which runs the finalizers. --> lua>=5.2
KEPT = setmetatable({}, { __gc = function() print "finalized" end })
local function quit() os.exit(4, true) end --> calls=1 callees=os.exit
coroutine.wrap(quit)()
