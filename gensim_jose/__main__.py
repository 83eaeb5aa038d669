import sys

from gensim_jose.cli.main import main

sys.exit(main())
