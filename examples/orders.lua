-- A shop's nightly job: parse the day's orders, price them, and report the best sellers.
-- It runs for about a minute (or as many seconds as its argument says) and is several times
-- slower than it has to be. Find out why:
--
--     luatop examples/orders.lua

local SECONDS = tonumber(arg[1]) or 60
local PRODUCTS, ORDERS_PER_DAY = 4000, 6000
local TAX_RATES = { DE = 0.19, FR = 0.20, JP = 0.10, NZ = 0.15 }
local COUNTRIES = { "DE", "FR", "JP", "NZ" }

local Catalog = {}
Catalog.__index = Catalog

function Catalog.new(size)
  local products = {}
  for i = 1, size do
    products[i] = { sku = string.format("SKU-%05d", i), cents = 199 + i * 37 % 9000 }
  end
  return setmetatable({ products = products }, Catalog)
end

function Catalog:find(sku)
  local products = self.products
  for i = 1, #products do
    if products[i].sku == sku then
      return products[i]
    end
  end
  error("unknown product " .. sku)
end

local function random_order(id)
  local fields = { id, COUNTRIES[math.random(#COUNTRIES)] }
  for _ = 1, math.random(5) do
    local product = math.min(math.random(PRODUCTS), math.random(PRODUCTS))
    fields[#fields + 1] = string.format("SKU-%05d*%d", product, math.random(12))
  end
  return table.concat(fields, ",")
end

local function split(text)
  local fields = {}
  for field in text:gmatch("[^,]+") do
    fields[#fields + 1] = field
  end
  return fields
end

local function parse_item(field)
  local sku, quantity = field:match("^(.+)%*(%d+)$")
  return { sku = sku, quantity = tonumber(quantity) }
end

local function parse_order(line)
  local fields = split(line)
  local order = { id = tonumber(fields[1]), country = fields[2], items = {} }
  for i = 3, #fields do
    order.items[i - 2] = parse_item(fields[i])
  end
  return order
end

local function discount(quantity)
  return quantity >= 10 and 0.15 or quantity >= 5 and 0.05 or 0
end

local function price_item(catalog, item)
  return catalog:find(item.sku).cents * item.quantity * (1 - discount(item.quantity))
end

local function price_order(catalog, order)
  local cents = 0
  for _, item in ipairs(order.items) do
    cents = cents + price_item(catalog, item)
  end
  return math.floor(cents * (1 + TAX_RATES[order.country]) + 0.5)
end

local function count_sales(sales, order)
  for _, item in ipairs(order.items) do
    sales[item.sku] = (sales[item.sku] or 0) + item.quantity
  end
end

local function best_seller(catalog, sales)
  local skus = {}
  for sku in pairs(sales) do
    skus[#skus + 1] = sku
  end
  local function sold_more(a, b)
    return sales[a] > sales[b]
  end
  table.sort(skus, sold_more)
  local product = catalog:find(skus[1])
  return product
end

local function close_day(catalog, day)
  local cents, sales = 0, {}
  for id = 1, ORDERS_PER_DAY do
    local order = parse_order(random_order(id))
    cents = cents + price_order(catalog, order)
    count_sales(sales, order)
  end
  local best = best_seller(catalog, sales)
  print(string.format("day %d: %d orders, %.2f taken, best seller %s",
    day, ORDERS_PER_DAY, cents / 100, best.sku))
end

math.randomseed(42)
local catalog = Catalog.new(PRODUCTS)
local day = 0
repeat
  day = day + 1
  close_day(catalog, day)
until os.clock() >= SECONDS
