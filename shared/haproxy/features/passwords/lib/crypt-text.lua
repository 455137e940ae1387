-- The base 64 of crypt(3), which starts with the lowest bits.
local crypt_text = {}

local ALPHABET = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

function crypt_text.digit(value) return ALPHABET:sub((value & 63) + 1, (value & 63) + 1) end

function crypt_text.value(digit) return ALPHABET:find(digit, 1, true) - 1 end

function crypt_text.encode(bytes)
  return (bytes:gsub("..?.?", function(group)
    local bits, digits = string.unpack("<I" .. #group, group), ""
    for shift = 0, #group * 6, 6 do digits = digits .. crypt_text.digit(bits >> shift) end
    return digits
  end))
end

function crypt_text.decode(text)
  return (text:gsub("..?.?.?", function(group)
    local bits = 0
    for position = #group, 1, -1 do bits = bits << 6 | crypt_text.value(group:sub(position, position)) end
    return string.pack("<I3", bits):sub(1, #group - 1)
  end))
end

return crypt_text
