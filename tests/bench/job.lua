-- What the host runs while luatop attaches to it.
return function()
  for _ = 1, 100000 do end
end
