"""AR(1), MA(1) and ARMA(1,1): simulate, identify, fit, diagnose and forecast."""

import jax
import matplotlib.pyplot as plt

import jts

cases = [(jts.AR(1), {"ar": 0.7}), (jts.MA(1), {"ma": 0.7}), (jts.ARMA(1, 1), {"ar": 0.7, "ma": 0.5})]
figure, rows = plt.subplots(3, 3, figsize=(12, 8), layout="constrained")
for (model, truth), (left, middle, right) in zip(cases, rows):
    y = model.simulate(jax.random.key(1), model.params(**truth), 500)

    # The ACF of an MA(q) ends after lag q; the PACF of an AR(p) ends after lag p.
    jts.plot.acf(y, ax=left).set_ylabel(str(model))
    jts.plot.pacf(y, ax=middle)

    fit = model.fit(y)
    print(f"Simulated with {truth}\n{fit.summary()}\n")
    jts.plot.forecast(fit.forecast(15), y[-50:], ax=right).set_title("Forecast")

figure.savefig("box_jenkins.png")
jts.plot.diagnostics(fit)[0, 0].figure.savefig("box_jenkins_residuals.png")
