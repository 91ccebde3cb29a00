"""Published data sets, shipped as the CSV files that export.R writes."""

from importlib.resources import files

import pandas as pd

from rglm.errors import require_choice

_FACTORS: dict[str, dict[str, pd.CategoricalDtype]] = {
    "ihd": {},
    "birthwt": {},
    "esoph": {
        "agegp": pd.CategoricalDtype(["25-34", "35-44", "45-54", "55-64", "65-74", "75+"], ordered=True),
        "alcgp": pd.CategoricalDtype(["0-39g/day", "40-79", "80-119", "120+"], ordered=True),
        "tobgp": pd.CategoricalDtype(["0-9g/day", "10-19", "20-29", "30+"], ordered=True),
    },
    "infert": {"education": pd.CategoricalDtype(["0-5yrs", "6-11yrs", "12+ yrs"])},
    "toenail": {},
    "cbpp": {},
    "pima": {},
}


def load_data(name: str) -> pd.DataFrame:
    """Load an example data set.

    Parameters
    ----------
    name : {"ihd", "birthwt", "esoph", "infert", "toenail", "cbpp", "pima"}
        ``"ihd"``
            A case-control study of ischaemic heart disease (``y``) in 429 people, with 0/1 columns for
            ``hyperlipidemia``, ``smoking`` and ``hypertension``. Dick and Stone (1973), as tabulated in
            Lachin, *Biostatistical Methods*, Example 7.5.
        ``"birthwt"``
            189 births at Baystate Medical Center, Springfield, Massachusetts, in 1986. ``low`` marks a
            birth weight (``bwt``, in grams) under 2.5 kg. The mother has an ``age``, a weight in pounds
            (``lwt``), a ``race`` (1 white, 2 black, 3 other), 0/1 columns for smoking (``smoke``),
            hypertension (``ht``) and uterine irritability (``ui``), and counts of earlier premature labours
            (``ptl``) and first-trimester visits (``ftv``). Hosmer and Lemeshow (1989), *Applied Logistic
            Regression*, by way of R's MASS package.
        ``"esoph"``
            Cases of oesophageal cancer (``ncases``) and controls (``ncontrols``) in Ille-et-Vilaine, France,
            in 88 groups of age, alcohol and tobacco. Breslow and Day (1980), *Statistical Methods in Cancer
            Research*, volume 1, by way of R's datasets package.
        ``"infert"``
            248 women in 83 matched sets (``stratum``) of a case-control study of secondary infertility
            (``case``) after ``induced`` and ``spontaneous`` abortions (0, 1, or 2 for two or more).
            Trichopoulos and others (1976), *British Journal of Obstetrics and Gynaecology* 83, 645-650, by
            way of R's datasets package.
        ``"toenail"``
            1,908 visits of 294 people (``patient``) in a trial of two drugs (``treatment``) for toenail
            infection. ``severe`` marks moderate or severe separation of the nail at ``time`` months. De
            Backer and others (1998), by way of R's lme4 package, where the outcome is a factor.
        ``"cbpp"``
            New cases (``incidence``) of contagious bovine pleuropneumonia among ``size`` cattle, in 15
            Ethiopian herds (``herd``) and four quarters (``period``). Lesnoff and others (2004), by way of
            R's lme4 package.
        ``"pima"``
            300 women of Pima heritage near Phoenix, Arizona, tested for ``diabetes``, with their ``age``,
            pregnancies (``npreg``), plasma glucose (``glu``), diastolic pressure (``bp``), triceps skinfold
            (``skin``), ``bmi`` and a score of family history (``ped``). Three columns have missing values.
            Smith and others (1988), by way of R's MASS package, where it is ``Pima.tr2``.

    Returns
    -------
    DataFrame
        A new copy, with R's column names, codes and order of levels.

    Examples
    --------
    >>> load_data("esoph").head(2)
       agegp      alcgp     tobgp  ncases  ncontrols
    0  25-34  0-39g/day  0-9g/day       0         40
    1  25-34  0-39g/day     10-19       0         10
    """
    require_choice("name", name, _FACTORS)
    with (files("rglm.data.examples") / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file, dtype=_FACTORS[name])
