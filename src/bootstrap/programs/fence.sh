#!/bin/bash
# Turns the API server's clients away, and has keepalived give up the address, while the local etcd is down.
# An API server whose etcd member has been removed keeps its connections and answers none of their requests, and a
# deleted server closes nothing. Clients would wait for their timeouts; a reset sends them to another machine at once.
source /etc/davit/settings
rule=(INPUT -w -p tcp --dport "$PORT" -j REJECT --reject-with tcp-reset)

# fence 1|0
fence() {
  while iptables -D "${rule[@]}" 2>/dev/null; do :; done
  if (($1)); then
    iptables -I "${rule[@]}"
    ss -HKtn state established "sport = :$PORT" >/dev/null
  fi
  echo "$1" >/run/davit-fenced
  fenced=$1
}

trap 'fence 0' EXIT
fenced=
while :; do
  down=0
  if listening=$(ss -Hltn 'sport = :2379') && [[ -z $listening ]]; then down=1; fi
  [[ $down == "$fenced" ]] || fence "$down"
  sleep 0.5
done
