#!/bin/sh
# Run under unshare --mount --pid --fork. Builds a read-only root that holds the system's programs,
# a JDK at /java and classes at /app, and runs a command in it.
#
# usage: container.sh EMPTY_FOLDER JDK CLASSES TMP_MOUNT_OPTIONS COMMAND...
set -e
root=$1 jdk=$2 classes=$3 tmp=$4
shift 4
PATH=$PATH:/usr/sbin:/sbin
mount -t tmpfs -o mode=755 root "$root"
cd "$root"
mkdir java app proc tmp old
for folder in bin sbin lib lib64 usr etc dev; do
	if [ -L /$folder ]; then
		cp -P /$folder .
	elif [ -d /$folder ]; then
		mkdir $folder
		mount --rbind /$folder $folder
	fi
done
mount --rbind "$jdk" java
mount --rbind "$classes" app
mount -t proc proc proc
mount -t tmpfs -o "$tmp" tmp tmp
pivot_root . old
umount -l /old
mount -o remount,bind,ro /
exec "$@"
