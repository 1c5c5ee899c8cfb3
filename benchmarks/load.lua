-- For wrk: posts each line of a file in turn. Its arguments are that file, and the mean pause of a
-- connection in milliseconds. Pauses are exponential, so that requests arrive as strangers' do.
local requests, sent = {}, 0

function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, nil, body)
  end
  pause = tonumber(arguments[2])
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function delay()
  return -pause * math.log(1 - math.random())
end

function done(summary, latency)
  local lost = 0
  for _, count in pairs(summary.errors) do lost = lost + count end
  print(summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3, lost)
end
