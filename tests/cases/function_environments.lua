-- A function is the same one in any environment, and a module's have their own names. --> lua=5.1
local function lookup() return answer end --> calls=3 name=lookup
for i = 1, 3 do print(setfenv(lookup, { answer = i })()) end

local function sandboxed() setfenv(1, { print = print }) print(getfenv) end --> calls=1
sandboxed()

-- Levels count the same frames as without luatop, those lost to tail calls included.
local function of_caller() return getfenv(2) == _G end --> calls=2
local function by_tail_call() return of_caller() end --> calls=1
print(of_caller(), pcall(by_tail_call))

package.preload.shop = function(...)
  module(..., package.seeall)
  function price(n) return math.abs(n) end --> calls=4 name=price callers=total
  function total() return price(1) + price(2) end --> calls=2 name=total
end
require "shop"
print(shop.total(), pcall(shop.total)) --> [module] calls=1 callees=package.seeall

-- The thread's own globals can be replaced, and C functions keep their names.
local reverse = string.reverse
setfenv(0, { tostring = tostring })
print(reverse "ab") --> [string.reverse] calls=1

-- The hidden table of a function with varargs.
local function count(...) return arg.n end --> calls=1 name=count
print(count(1, nil, 3))
