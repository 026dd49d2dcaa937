from kernelwatch.cli import main

main()
