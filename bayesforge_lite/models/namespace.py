"""`m.models`: the prebuilt models."""

from bayesforge_lite.models.dpmm import DirichletMixture
from bayesforge_lite.models.ibp import IndianBuffet
from bayesforge_lite.models.imifa import FactorMixture
from bayesforge_lite.models.prebuilt import Workbench


class Models:
    """The prebuilt models of one `bf` object."""

    def __init__(self, workbench: Workbench) -> None:
        self.dpmm = DirichletMixture(workbench)
        self.ibp = IndianBuffet(workbench)
        self.imifa = FactorMixture(workbench)
