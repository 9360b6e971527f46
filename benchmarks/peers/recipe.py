"""What the plain River loops do with each record."""

from river import naive_bayes


class Recipe:
    def __init__(self):
        self.model, self.version = naive_bayes.GaussianNB(), 0

    def score(self, x):
        probabilities = self.model.predict_proba_one(x)
        best = max(probabilities, key=probabilities.get, default=None)
        return {"prediction": best, "probabilities": probabilities, "model_version": self.version}

    def score_and_learn(self, x):
        y = x.pop("label")
        prediction = self.score(x)
        self.model.learn_one(x, y)
        self.version += 1
        return prediction
