-- Makes docs/screenshot.svg again from the real screen. It needs tmux and a built luatop:
--
--     lua5.4 docs/screenshot.lua > docs/screenshot.svg
--
-- Given a file written by `tmux capture-pane -e -N -p`, it draws that instead; a second argument,
-- "light", draws it on a light background.

local COLUMNS, ROWS = 120, 26
local CELL_WIDTH, CELL_HEIGHT, MARGIN = 9, 19, 10
local light = arg[2] == "light"
local INK, PAPER = light and "#1c1c1c" or "#d8d8d8", light and "#ffffff" or "#16181c"

local function tmux(arguments)
  local socket = "luatop-screenshot"
  local pipe = assert(io.popen(("tmux -u -f /dev/null -L %s %s"):format(socket, arguments)))
  local output = pipe:read("a")
  assert(pipe:close(), "tmux failed: " .. arguments)
  return output
end

local function capture()
  tmux(("new-session -d -x %d -y %d %s"):format(COLUMNS, ROWS,
    "'exec env LC_ALL=C.UTF-8 TERM=tmux-256color NO_COLOR= build/luatop examples/orders.lua'"))
  local screen
  repeat
    os.execute("sleep 0.2")
    screen = tmux("capture-pane -p")
  until screen:find("Time 1%d%.%d s")
  screen = tmux("capture-pane -e -N -p")
  tmux("send-keys q q")
  return screen
end

local BASIC = { [0] = "#000000", "#cd3131", "#0dbc79", "#d7ba2a", "#2460c8", "#bc3fbc", "#11a8cd",
  "#e5e5e5" }

local function colour(index)
  if index < 16 then
    return BASIC[index % 8]
  elseif index >= 232 then
    return "#" .. ("%02x"):format(8 + (index - 232) * 10):rep(3)
  end
  local function level(step)
    return step == 0 and 0 or 55 + 40 * step
  end
  index = index - 16
  return ("#%02x%02x%02x"):format(level(index // 36), level(index // 6 % 6), level(index % 6))
end

local function restyle(style, parameters)
  local next_code = (parameters == "" and "0" or parameters):gmatch("%d+")
  for text in next_code do
    local code = tonumber(text)
    local side = code // 10 == 3 and "ink" or code // 10 == 4 and "paper"
    if code == 0 then
      style = {}
    elseif side and code % 10 == 8 then
      next_code()
      style[side] = colour(tonumber(next_code()))
    elseif side then
      style[side] = BASIC[code % 10]
    else
      style[({ [1] = "bold", [4] = "underline", [7] = "reverse" })[code] or "other"] = true
    end
  end
  return style
end

local fills, texts = {}, {}

-- Joins a rectangle to the one before it where it can, so that no seams show.
local function fill(x, y, width, height, paint)
  for i = #fills, math.max(1, #fills - 1), -1 do
    local last = fills[i]
    if last.x + last.width == x and last.y == y and last.height == height and last.paint == paint
    then
      last.width = last.width + width
      return
    end
  end
  fills[#fills + 1] = { x = x, y = y, width = width, height = height, paint = paint }
end

-- Blocks and rules are drawn, because fonts leave gaps around them.
local function draw_cell(x, y, code, style)
  local ink, paper = style.ink or INK, style.paper
  if style.reverse then
    ink, paper = paper or PAPER, ink
  end
  if paper then
    fill(x, y, CELL_WIDTH, CELL_HEIGHT, paper)
  end
  if style.underline then
    fill(x, y + CELL_HEIGHT - 2, CELL_WIDTH, 1, ink)
  end
  if code >= 0x2581 and code <= 0x2588 then
    local height = (CELL_HEIGHT - 2) * (code - 0x2580) / 8
    fill(x, y + CELL_HEIGHT - 1 - height, CELL_WIDTH, height, ink)
  elseif code >= 0x2589 and code <= 0x258F then
    fill(x, y + 1, CELL_WIDTH * (0x2590 - code) / 8, CELL_HEIGHT - 2, ink)
  elseif code == 0x2500 then
    fill(x, y + CELL_HEIGHT // 2, CELL_WIDTH, 1, ink)
  elseif code ~= 32 then
    local last = texts[#texts]
    if not (last and last.after == x and last.y == y and last.ink == ink and last.bold == style.bold)
    then
      last = { x = x, y = y, ink = ink, bold = style.bold }
      texts[#texts + 1] = last
    end
    last[#last + 1] = (code == 38 or code == 60 or code > 126) and "&#" .. code .. ";"
      or string.char(code)
    last.after = x + CELL_WIDTH
  end
end

local screen = arg[1] and assert(io.open(arg[1])):read("a") or capture()
local style, width, y = {}, 0, MARGIN
for line in screen:gmatch("(.-)\n") do
  local x = MARGIN
  for parameters, text in ("\27[2m" .. line):gmatch("\27%[([%d;]*)m([^\27]*)") do
    style = restyle(style, parameters)
    for _, code in utf8.codes(text) do
      draw_cell(x, y, code, style)
      x = x + CELL_WIDTH
    end
  end
  width, y = math.max(width, x + MARGIN), y + CELL_HEIGHT
end

print(('<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %d %d" %s>')
  :format(width, y + MARGIN, width, y + MARGIN,
    'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="15"'))
print(('<rect width="100%%" height="100%%" rx="6" fill="%s"/>'):format(PAPER))
for _, box in ipairs(fills) do
  print(('<rect x="%g" y="%g" width="%g" height="%g" fill="%s"/>')
    :format(box.x, box.y, box.width, box.height, box.paint))
end
for _, text in ipairs(texts) do
  print(('<text x="%d" y="%d" textLength="%d" fill="%s"%s>%s</text>'):format(text.x, text.y + 14,
    text.after - text.x, text.ink, text.bold and ' font-weight="bold"' or "", table.concat(text)))
end
print("</svg>")
