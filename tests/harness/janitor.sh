#!/usr/bin/env bash
# Reads "PID SIGNAL" for each process that starts and "PID" for each that has ended. When its input
# closes, its parent is gone, however that happened: it stops the rest and removes the folder "$1".
declare -A running
while read -r pid signal; do
    if [ -n "$signal" ]; then running[$pid]=$signal; else unset "running[$pid]"; fi
done
for pid in "${!running[@]}"; do
    kill "-${running[$pid]}" -- "-$pid" 2>/dev/null
    kill -CONT -- "-$pid" 2>/dev/null
done
for _ in 1 2 3 4 5; do
    sleep 0.3
    rm -rf "$1" && break
done
