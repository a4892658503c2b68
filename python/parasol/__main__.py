import sys

from parasol.cli import main

sys.exit(main(sys.argv[1:]))
