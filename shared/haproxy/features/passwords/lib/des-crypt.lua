-- The traditional crypt(3): 25 runs of DES, whose expansion the salt changes. The tables are those of FIPS 46.
local crypt_text = require("crypt-text")

local KEY_CHOICE = {
  57, 49, 41, 33, 25, 17, 9, 1, 58, 50, 42, 34, 26, 18, 10, 2, 59, 51, 43, 35, 27, 19, 11, 3, 60, 52, 44, 36,
  63, 55, 47, 39, 31, 23, 15, 7, 62, 54, 46, 38, 30, 22, 14, 6, 61, 53, 45, 37, 29, 21, 13, 5, 28, 20, 12, 4,
}
local SUBKEY_CHOICE = {
  14, 17, 11, 24, 1, 5, 3, 28, 15, 6, 21, 10, 23, 19, 12, 4, 26, 8, 16, 7, 27, 20, 13, 2,
  41, 52, 31, 37, 47, 55, 30, 40, 51, 45, 33, 48, 44, 49, 39, 56, 34, 53, 46, 42, 50, 36, 29, 32,
}
local SHIFTS = { 1, 1, 2, 2, 2, 2, 2, 2, 1, 2, 2, 2, 2, 2, 2, 1 }
local PERMUTATION = {
  16, 7, 20, 21, 29, 12, 28, 17, 1, 15, 23, 26, 5, 18, 31, 10, 2, 8, 24, 14, 32, 27, 3, 9, 19, 13, 30, 6, 22, 11, 4, 25,
}
-- Four rows of sixteen hexadecimal digits each.
local BOXES = {
  "e4d12fb83a6c59070f74e2d1a6cb953841e8d62bfc973a50fc8249175b3ea06d",
  "f18e6b34972dc05a3d47f28ec01a69b50e7ba4d158c6932fd8a13f42b67c05e9",
  "a09e63f51dc7b428d709346a285ecbf1d6498f30b12c5ae71ad069874fe3b52c",
  "7de3069a1285bc4fd8b56f03472c1ae9a690cb7df13e52843f06a1d8945bc72e",
  "2c417ab6853fd0e9eb2c47d150fa3986421bad78f9c5630eb8c71e2d6f09a453",
  "c1af92680d34e75baf427c9561de0b389ef528c3704a1db6432c95fabe17608d",
  "4b2ef08d3c975a61d0b7491ae35c2f8614bdc37eaf6805926bd814a7950fe23c",
  "d2846fb1a93e50c71fd8a374c56b0e927b419ce206adf35821e74a8dfc90356b",
}
local FINAL_PERMUTATION = {}
for position = 0, 63 do
  FINAL_PERMUTATION[position + 1] = ({ 40, 8, 48, 16, 56, 24, 64, 32 })[position % 8 + 1] - position // 8
end

-- Positions count from 1, which is the highest of `width` bits.
local function choose(bits, width, positions)
  local chosen = 0
  for _, position in ipairs(positions) do chosen = chosen << 1 | bits >> width - position & 1 end
  return chosen
end

local function subkeys_of(password)
  local key, subkeys = 0, {}
  for position = 1, 8 do key = key << 8 | (password:byte(position) or 0) << 1 & 255 end
  key = choose(key, 64, KEY_CHOICE)
  for round, shift in ipairs(SHIFTS) do
    local function turned(half) return (half << shift | half >> 28 - shift) & 0xfffffff end
    key = turned(key >> 28) << 28 | turned(key & 0xfffffff)
    subkeys[round] = choose(key, 56, SUBKEY_CHOICE)
  end
  return subkeys
end

local function scramble(half, subkey, swapped)
  local ring, expanded, result = (half & 1) << 33 | half << 1 | half >> 31, 0, 0
  for shift = 28, 0, -4 do expanded = expanded << 6 | ring >> shift & 63 end
  local difference = (expanded >> 24 ~ expanded) & swapped
  expanded = expanded ~ difference ~ difference << 24 ~ subkey
  for number, box in ipairs(BOXES) do
    local six = expanded >> 48 - 6 * number
    local position = (six & 32 | (six & 1) << 4 | six >> 1 & 15) + 1
    result = result << 4 | tonumber(box:sub(position, position), 16)
  end
  return choose(result, 32, PERMUTATION)
end

return function(password, salt)
  local salt_bits, swapped = crypt_text.value(salt:sub(1, 1)) | crypt_text.value(salt:sub(2, 2)) << 6, 0
  for bit = 0, 11 do swapped = swapped | (salt_bits >> bit & 1) << 23 - bit end
  local subkeys, l, r = subkeys_of(password), 0, 0
  for run = 1, 25 do
    for _, subkey in ipairs(subkeys) do l, r = r, l ~ scramble(r, subkey, swapped) end
    l, r = r, l
    if run % 5 == 0 then coroutine.yield() end
  end
  local block, text = choose(l << 32 | r, 64, FINAL_PERMUTATION), ""
  for shift = 58, -2, -6 do text = text .. crypt_text.digit(block >> shift) end
  return text
end
