"""The table `run_terms` in Redis, which has no text index of its own.

A list of runs for each term would take more memory than the runs do. So rows are grouped into blocks of 18
minutes, each with a hash that counts its rows' terms, and a search reads only the blocks that have all of its own.
"""

from cleanstretch.ledger.storage.store import TERM_BYTES

_BLOCK_DIGITS = 6
_ROWS_AT_ONCE = 200
_WORK_PER_CALL = 3000
"""Rows and blocks. A script stops every other client, so a long search is many short ones."""

COUNT_TERMS = f"""
local function count_terms(values, first, last)
  local blocks = {{}}
  local function count(key, terms, by)
    local name = values .. ':' .. key:sub(1, {_BLOCK_DIGITS})
    local counts = blocks[name] or {{}}
    blocks[name] = counts
    for at = 1, #terms, {TERM_BYTES} do
      local term = terms:sub(at, at + {TERM_BYTES - 1})
      counts[term] = (counts[term] or 0) + by
    end
  end
  for i = first, last, 2 do
    count(ARGV[i], redis.call('HGET', values, ARGV[i]) or '', -1)
    count(ARGV[i], ARGV[i + 1], 1)
  end
  for name, counts in pairs(blocks) do
    for term, by in pairs(counts) do
      if by ~= 0 and redis.call('HINCRBY', name, term, by) <= 0 then redis.call('HDEL', name, term) end
    end
  end
end
"""
"""Takes pairs of a key and its new terms from ARGV, before they are written."""

SEARCH = f"""
local low, stop, limit, terms = '[' .. ARGV[1], ARGV[2], tonumber(ARGV[3]), {{unpack(ARGV, 4)}}
local function all_in_row(row)
  for _, term in ipairs(terms) do
    local at = 0
    repeat
      at = row:find(term, at + 1, true)
      if not at then return false end
    until at % {TERM_BYTES} == 1
  end
  return true
end
local function all_in_block(block)
  for _, count in ipairs(redis.call('HMGET', KEYS[2] .. ':' .. block, unpack(terms))) do
    if not count then return false end
  end
  return true
end
local found, work = {{}}, 0
while work < {_WORK_PER_CALL} do
  local newest = redis.call('ZREVRANGEBYLEX', KEYS[1], '(' .. stop, low, 'LIMIT', 0, 1)[1]
  if not newest then return {{found, ''}} end
  if all_in_block(newest:sub(1, {_BLOCK_DIGITS})) then
    local keys = redis.call('ZREVRANGEBYLEX', KEYS[1], '(' .. stop, low, 'LIMIT', 0, {_ROWS_AT_ONCE})
    for index, row in ipairs(redis.call('HMGET', KEYS[2], unpack(keys))) do
      if row and all_in_row(row) then found[#found + 1] = keys[index] end
      if #found == limit then return {{found, ''}} end
    end
    stop, work = keys[#keys], work + #keys
  else
    stop, work = newest:sub(1, {_BLOCK_DIGITS}), work + 2
  end
end
return {{found, stop}}
"""
"""Takes a start, a stop, a limit and terms. Gives keys, and the stop to go on from, which is empty at the end."""
