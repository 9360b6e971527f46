"""INPUT PORT: a River model behind FastAPI, with a thread that learns from a file."""

import json
import sys
import threading

import uvicorn
from fastapi import FastAPI
from recipe import Recipe

app, recipe = FastAPI(), Recipe()


def learn():
    with open(sys.argv[1]) as lines:
        for line in lines:
            recipe.score_and_learn(json.loads(line))


@app.post("/predict")
def predict(record: dict):
    return recipe.score(record)


threading.Thread(target=learn, daemon=True).start()
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="error")
