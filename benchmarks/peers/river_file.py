"""INPUT OUTPUT: a plain loop of json and River."""

import json
import sys

from recipe import Recipe

recipe = Recipe()
with open(sys.argv[1]) as lines, open(sys.argv[2], "w") as output:
    for line in lines:
        print(json.dumps(recipe.score_and_learn(json.loads(line))), file=output)
