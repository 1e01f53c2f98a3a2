#!/usr/bin/env bash
# Process 1 of a test host, in new namespaces. Usage: boot.sh NAME DISK HOME [READ_ONLY_PATH ...]
set -euo pipefail
((BASHPID == 1)) # anywhere else, these mounts would be the real machine's
name=$1 disk=$2 home=$3
shift 3
cd "$disk"

own=(home root run tmp var/tmp)
mkdir -p "${own[@]}" home/lab run/sshd
chmod 1777 tmp var/tmp
mount --bind "$home" home/lab
for path; do
  mkdir -p "./$path"
  mount --bind -o ro "$path" "./$path"
done
for file in etc/*; do
  mount --bind "$file" "/$file"
done
# By relative paths, since one of these hides the disk's own.
for folder in "${own[@]}"; do
  mount --no-canonicalize --rbind "$folder" "/$folder"
done
mount -t tmpfs shm /dev/shm
mount -t sysfs -o ro sysfs /sys
mount -o remount,bind,ro /
cd /

hostname "$name"
ip link set lo up
echo up
sleep infinity & # while it waits, bash reaps orphans
wait
