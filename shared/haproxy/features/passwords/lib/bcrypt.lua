-- bcrypt, as Provos and Mazières define it, with the variants of Openwall's crypt_blowfish.
local bcrypt = {}

local ALPHABET = "./ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
local PLAINTEXT = "OrpheanBeholderScryDoubt"

-- From one width of digits to another, the highest bits first.
local function regroup(values, from, to)
  local result, bits, count = {}, 0, 0
  for _, value in ipairs(values) do
    bits, count = bits << from | value, count + from
    while count >= to do
      count = count - to
      result[#result + 1] = bits >> count & (1 << to) - 1
    end
  end
  return result
end

local function salt_words(text)
  local digits = {}
  for position = 1, #text do digits[position] = ALPHABET:find(text:sub(position, position), 1, true) - 1 end
  local words = regroup(digits, 6, 32)
  for position = 5, 18 do words[position] = words[position - 4] end
  return words
end

-- $2x$ keeps an old bug, which extended the sign of each byte. $2a$ marks the passwords that the bug left unchanged.
local function key_words(password, variant)
  local bytes, words, has_sign, differs = (password .. "\0"):rep(72 // (#password + 1) + 1), {}, false, false
  for word = 1, 18 do
    local right, buggy = 0, 0
    for place = 1, 4 do
      local byte = bytes:byte(4 * word - 4 + place)
      right, buggy = right << 8 | byte, (buggy << 8 | (byte > 127 and byte - 256 or byte)) & 0xffffffff
      has_sign = has_sign or (place > 1 and byte > 127)
    end
    words[word], differs = variant == "x" and buggy or right, differs or right ~= buggy
  end
  return words, variant == "a" and has_sign and not differs and 0x10000 or 0
end

local function encrypt(p, boxes, l, r)
  local s1, s2, s3, s4 = boxes[1], boxes[2], boxes[3], boxes[4]
  for round = 1, 16 do
    l = l ~ p[round]
    l, r = r ~ (s1[l >> 24] + s2[l >> 16 & 255] ~ s3[l >> 8 & 255]) + s4[l & 255] & 0xffffffff, l
  end
  return r ~ p[18], l ~ p[17]
end

local function expand_with_salt(p, boxes, key, salt)
  for position = 1, 18 do p[position] = p[position] ~ key[position] end
  local l, r, half = 0, 0, 0
  local function fill(words, first, last)
    for position = first, last, 2 do
      l, r = encrypt(p, boxes, l ~ salt[half + 1], r ~ salt[half + 2])
      words[position], words[position + 1], half = l, r, half ~ 2
    end
  end
  fill(p, 1, 18)
  for _, box in ipairs(boxes) do fill(box, 0, 255) end
end

-- Nearly all the time goes here, so `encrypt` is written out, with the subkeys in registers.
local function expand(p, boxes, key)
  for position = 1, 18 do p[position] = p[position] ~ key[position] end
  local l, r = 0, 0
  for position = 1, 18, 2 do
    l, r = encrypt(p, boxes, l, r)
    p[position], p[position + 1] = l, r
  end
  local p1, p2, p3, p4, p5, p6, p7, p8, p9, p10, p11, p12, p13, p14, p15, p16, p17, p18 = table.unpack(p)
  local s1, s2, s3, s4 = table.unpack(boxes)
  for _, box in ipairs(boxes) do
    for position = 0, 255, 2 do
      l = l ~ p1
      r = r ~ p2 ~ (s1[l >> 24] + s2[l >> 16 & 255] ~ s3[l >> 8 & 255]) + s4[l & 255] & 0xffffffff
      l = l ~ p3 ~ (s1[r >> 24] + s2[r >> 16 & 255] ~ s3[r >> 8 & 255]) + s4[r & 255] & 0xffffffff
      r = r ~ p4 ~ (s1[l >> 24] + s2[l >> 16 & 255] ~ s3[l >> 8 & 255]) + s4[l & 255] & 0xffffffff
      l = l ~ p5 ~ (s1[r >> 24] + s2[r >> 16 & 255] ~ s3[r >> 8 & 255]) + s4[r & 255] & 0xffffffff
      r = r ~ p6 ~ (s1[l >> 24] + s2[l >> 16 & 255] ~ s3[l >> 8 & 255]) + s4[l & 255] & 0xffffffff
      l = l ~ p7 ~ (s1[r >> 24] + s2[r >> 16 & 255] ~ s3[r >> 8 & 255]) + s4[r & 255] & 0xffffffff
      r = r ~ p8 ~ (s1[l >> 24] + s2[l >> 16 & 255] ~ s3[l >> 8 & 255]) + s4[l & 255] & 0xffffffff
      l = l ~ p9 ~ (s1[r >> 24] + s2[r >> 16 & 255] ~ s3[r >> 8 & 255]) + s4[r & 255] & 0xffffffff
      r = r ~ p10 ~ (s1[l >> 24] + s2[l >> 16 & 255] ~ s3[l >> 8 & 255]) + s4[l & 255] & 0xffffffff
      l = l ~ p11 ~ (s1[r >> 24] + s2[r >> 16 & 255] ~ s3[r >> 8 & 255]) + s4[r & 255] & 0xffffffff
      r = r ~ p12 ~ (s1[l >> 24] + s2[l >> 16 & 255] ~ s3[l >> 8 & 255]) + s4[l & 255] & 0xffffffff
      l = l ~ p13 ~ (s1[r >> 24] + s2[r >> 16 & 255] ~ s3[r >> 8 & 255]) + s4[r & 255] & 0xffffffff
      r = r ~ p14 ~ (s1[l >> 24] + s2[l >> 16 & 255] ~ s3[l >> 8 & 255]) + s4[l & 255] & 0xffffffff
      l = l ~ p15 ~ (s1[r >> 24] + s2[r >> 16 & 255] ~ s3[r >> 8 & 255]) + s4[r & 255] & 0xffffffff
      r = r ~ p16 ~ (s1[l >> 24] + s2[l >> 16 & 255] ~ s3[l >> 8 & 255]) + s4[l & 255] & 0xffffffff
      l = l ~ p17 ~ (s1[r >> 24] + s2[r >> 16 & 255] ~ s3[r >> 8 & 255]) + s4[r & 255] & 0xffffffff
      l, r = r ~ p18, l
      box[position], box[position + 1] = l, r
    end
  end
  coroutine.yield()
end

local function initial_state(digits)
  local function word(number) return tonumber(digits:sub(8 * number + 1, 8 * number + 8), 16) end
  local p, boxes = {}, { {}, {}, {}, {} }
  for position = 1, 18 do p[position] = word(position - 1) end
  for number, box in ipairs(boxes) do
    for position = 0, 255 do box[position] = word(18 + 256 * (number - 1) + position) end
  end
  return p, boxes
end

-- `digits` are those of ../blowfish.ts.
function bcrypt.sum(digits, password, variant, cost, salt_text)
  local p, boxes = initial_state(digits)
  local salt, key, mark = salt_words(salt_text), key_words(password, variant)
  p[1] = p[1] ~ mark
  coroutine.yield()
  expand_with_salt(p, boxes, key, salt)
  for _ = 1, 1 << cost do
    expand(p, boxes, key)
    expand(p, boxes, salt)
  end
  local words = { string.unpack(">I4I4I4I4I4I4", PLAINTEXT) }
  for position = 1, 6, 2 do
    for _ = 1, 64 do words[position], words[position + 1] = encrypt(p, boxes, words[position], words[position + 1]) end
  end
  -- The last byte is left out.
  words[6], words[7] = words[6] & ~255, nil
  local text = regroup(words, 32, 6)
  for position, digit in ipairs(text) do text[position] = ALPHABET:sub(digit + 1, digit + 1) end
  return table.concat(text, "", 1, 31)
end

return bcrypt
