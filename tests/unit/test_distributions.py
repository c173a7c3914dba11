import numpy as np
import pytest
from scipy import stats

import dualmode as paddle
from dualmode import distribution as D

COVARIANCE = np.array([[2, 0.3], [0.3, 1]], "float32")

# Each entry makes a distribution and SciPy's twin from one number near 0.5.
LAWS = {
    "Normal": lambda a: (D.Normal(1, a), stats.norm(1, a)),
    "Uniform": lambda a: (D.Uniform(-a, a), stats.uniform(-a, 2 * a)),
    "Laplace": lambda a: (D.Laplace(a, a), stats.laplace(a, a)),
    "Gumbel": lambda a: (D.Gumbel(1, a), stats.gumbel_r(1, a)),
    "LogNormal": lambda a: (D.LogNormal(0, a), stats.lognorm(a)),
    "Gamma": lambda a: (D.Gamma(4 * a, a), stats.gamma(4 * a, scale=1 / a)),
    "Exponential": lambda a: (D.Exponential(a), stats.expon(scale=1 / a)),
    "Beta": lambda a: (D.Beta(4 * a, 3), stats.beta(4 * a, 3)),
    "StudentT": lambda a: (D.StudentT(9, 1, a), stats.t(9, 1, a)),
    "Bernoulli": lambda a: (D.Bernoulli(a), stats.bernoulli(a)),
    "Geometric": lambda a: (D.Geometric(a), stats.geom(a, loc=-1)),
    "Poisson": lambda a: (D.Poisson(a), stats.poisson(a)),
    "Binomial": lambda a: (D.Binomial(5, a), stats.binom(5, a)),
}


def log_density(law, points):
    return law.logpmf(points) if hasattr(law, "logpmf") else law.logpdf(points)


@pytest.mark.parametrize("name", LAWS)
def test_scalar_laws_agree_with_scipy(name):
    (own, law), (other, other_law) = LAWS[name](0.4), LAWS[name](0.6)
    facts = [own.mean.item(), own.variance.item(), own.entropy().item()]
    assert facts == pytest.approx([law.mean(), law.var(), law.entropy()], rel=1e-4, abs=1e-6)
    draws = own.sample([4000])
    points = draws.numpy()
    assert [np.mean(points <= each) for each in points[:9]] == pytest.approx(law.cdf(points[:9]), abs=0.03)
    np.testing.assert_allclose(own.log_prob(draws), log_density(law, points), atol=1e-4)
    if name not in ("Gumbel", "StudentT"):
        grid = law.ppf((np.arange(20000) + 0.5) / 20000)
        divergence = np.mean(log_density(law, grid) - log_density(other_law, grid))
        assert D.kl_divergence(own, other).item() == pytest.approx(divergence, abs=2e-3)


@pytest.mark.parametrize(
    ("make", "law"),
    [
        (lambda: D.Dirichlet([2.0, 3.0]), stats.dirichlet([2, 3])),
        (lambda: D.Multinomial(4, [1.0, 3.0]), stats.multinomial(4, [0.25, 0.75])),
        (
            lambda: D.MultivariateNormal([1, 2], paddle.to_tensor(COVARIANCE)),
            stats.multivariate_normal([1, 2], COVARIANCE),
        ),
    ],
)
def test_vector_laws_agree_with_scipy(make, law):
    own = make()
    draws = own.sample([4000])
    np.testing.assert_allclose(draws.mean(0), own.mean, atol=0.08)
    np.testing.assert_allclose(draws.var(0), own.variance, rtol=0.1)
    point = own.mean.numpy().round(3).astype("float64").round(3)
    assert own.log_prob(point).item() == pytest.approx(log_density(law, point), abs=1e-4)
    assert own.entropy().item() == pytest.approx(law.entropy(), abs=1e-4)


def test_categorical_draws_by_softmax_and_scores_by_share():
    logits = np.array([[0.5, 1, 2], [3, 1, 1]], "float32")
    choice, softmax = D.Categorical(logits), np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    np.testing.assert_allclose((choice.sample([4000]).numpy()[..., None] == range(3)).mean(0), softmax, atol=0.03)
    np.testing.assert_allclose(choice.entropy(), stats.entropy(softmax, axis=1), rtol=1e-5)
    np.testing.assert_allclose(choice.probs(paddle.to_tensor([[2], [0]])), [[2 / 3.5], [3 / 5]], rtol=1e-5)
    divergence = choice.kl_divergence(D.Categorical(logits[::-1]))
    np.testing.assert_allclose(divergence, stats.entropy(softmax, softmax[::-1], axis=1)[:, None], rtol=1e-5)


def test_gradients_pass_through_rsample():
    concentration = paddle.to_tensor(2.0, stop_gradient=False)
    D.Gamma(concentration, 4).rsample([4000]).mean().backward()
    assert concentration.grad.item() == pytest.approx(1 / 4, abs=0.02)


def test_a_transformed_event_counts_each_element():
    base = D.Independent(D.Normal(paddle.zeros([2]), 1), 1)
    law = D.TransformedDistribution(base, [D.AffineTransform(1, 2), D.ExpTransform()])
    wanted = stats.lognorm(2, scale=np.e).logpdf([0.5, 3]).sum()
    assert law.log_prob(paddle.to_tensor([0.5, 3])).item() == pytest.approx(wanted, rel=1e-5)


@pytest.mark.parametrize("make", [D.SigmoidTransform, D.TanhTransform, lambda: D.PowerTransform(3)])
def test_transforms_invert_and_report_their_slope(make):
    transform, x = make(), paddle.to_tensor([0.3, 1.2], stop_gradient=False)
    transform(x).sum().backward()
    np.testing.assert_allclose(transform.inverse(transform(x)), x, rtol=1e-5)
    np.testing.assert_allclose(transform.forward_log_det_jacobian(x).exp(), x.grad, rtol=1e-5)


def test_an_unknown_divergence_raises():
    with pytest.raises(NotImplementedError, match="register_kl"):
        D.kl_divergence(D.Normal(0, 1), D.Cauchy(0, 1))


@pytest.mark.parametrize("p", [0.2, 0.498, 0.5005, 0.9])
def test_a_continuous_bernoulli_agrees_with_quadrature(p):
    x = (np.arange(2000) + 0.5) / 2000
    density, other = (each**x * (1 - each) ** (1 - x) for each in (p, 0.7))
    density, other, own = density / density.mean(), other / other.mean(), D.ContinuousBernoulli(p)
    mean, below = np.mean(x * density), density[:600].sum() / 2000
    found = own.mean, own.variance, own.entropy(), own.cdf(0.3), own.icdf(below), own.prob(x[7])
    expected = mean, np.mean((x - mean) ** 2 * density), -np.mean(density * np.log(density)), below, 0.3, density[7]
    assert [each.item() for each in found] == pytest.approx(expected, abs=1e-5)
    divergence = own.kl_divergence(D.ContinuousBernoulli(0.7)).item()
    assert divergence == pytest.approx(np.mean(density * np.log(density / other)), abs=1e-5)


@pytest.mark.slow
def test_lkj_correlations_follow_their_beta_law():
    factors = D.LKJCholesky(3, 2.0).sample([3000]).numpy()
    matrices = factors @ factors.swapaxes(1, 2)
    np.testing.assert_allclose(matrices.diagonal(0, 1, 2), 1, atol=1e-5)
    assert stats.kstest(matrices[:, 2, 1], stats.beta(2.5, 2.5, -1, 2).cdf).statistic < 0.04
    pair = D.LKJCholesky(2, 3.0).log_prob(paddle.to_tensor([[1, 0], [0.6, 0.8]]))
    assert pair.item() == pytest.approx(stats.beta(3, 3, -1, 2).logpdf(0.6), abs=1e-5)
    # The 3x3 correlation matrices fill a volume of pi ** 2 / 2.
    assert D.LKJCholesky(3).log_prob(paddle.eye(3)).item() == pytest.approx(-np.log(np.pi**2 / 2), abs=1e-5)


def test_stick_breaking_has_the_volume_of_its_slopes():
    transform, x = D.StickBreakingTransform(), paddle.to_tensor([0.3, -1.0, 2.0], "float64")
    np.testing.assert_allclose(transform(0 * x), 0.25)
    np.testing.assert_allclose(transform.inverse(transform(x)), x)
    slopes = (transform(x + 1e-7 * paddle.eye(3, dtype="float64")) - transform(x)).numpy()[:, :3] / 1e-7
    assert transform.forward_log_det_jacobian(x).item() == pytest.approx(np.linalg.slogdet(slopes)[1], abs=1e-5)


def test_transforms_of_slices_and_those_with_many_inverses():
    x = paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]])
    stacked = D.StackTransform([D.ExpTransform(), D.AffineTransform(1.0, 2.0)], 1)
    np.testing.assert_allclose(stacked(x), [[np.e, 5], [np.e**3, 9]], rtol=1e-6)
    np.testing.assert_allclose(stacked.inverse(stacked(x)), x, rtol=1e-6)
    np.testing.assert_allclose(stacked.forward_log_det_jacobian(x), [[1, np.log(2)], [3, np.log(2)]], rtol=1e-6)
    np.testing.assert_allclose(D.SoftmaxTransform()(x.log())[1], [3 / 7, 4 / 7], rtol=1e-6)
    assert [each.tolist() for each in D.AbsTransform().inverse(x[0])] == [[-1, -2], [1, 2]]
