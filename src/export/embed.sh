#!/bin/sh
# embed.sh FILE...: prints C source that defines each file's text as a string. A file NAME.EXT
# becomes `const unsigned char NAME[]`. Both make and the rockspec run this.
set -eu
for file; do
    name=${file##*/}
    bytes=$(od -An -v -tu1 "$file")
    echo "const unsigned char ${name%.*}[] = {"
    echo "$bytes" | sed 's/[0-9][0-9]*/&,/g'
    echo "0 };"
done
