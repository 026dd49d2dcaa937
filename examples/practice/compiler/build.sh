# Stands for hours of cmake and ninja.
set -eu
mkdir install
cp -R toycc passes install
chmod +x install/toycc
