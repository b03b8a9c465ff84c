"""The works that the methods text can cite. To cite one, write its key in a sentence: the list then includes it."""

_REFERENCES = {
    "Abbey and Barrett 2001": (
        "Abbey CK, Barrett HH. Human- and model-observer performance in ramp-spectrum noise: effects of "
        "regularization and object variability. J Opt Soc Am A 2001;18:473-488."
    ),
    "Barrett and Myers 2004": "Barrett HH, Myers KJ. Foundations of Image Science. Hoboken: Wiley; 2004.",
    "Barrett et al. 1993": (
        "Barrett HH, Yao J, Rolland JP, Myers KJ. Model observers for assessment of image quality. "
        "Proc Natl Acad Sci USA 1993;90:9758-9765."
    ),
    "Bochud et al. 1999": (
        "Bochud FO, Abbey CK, Eckstein MP. Statistical texture synthesis of mammographic images with clustered lumpy "
        "backgrounds. Opt Express 1999;4:33-43."
    ),
    "Buades et al. 2005": (
        "Buades A, Coll B, Morel JM. A non-local algorithm for image denoising. In: IEEE Computer Society Conference "
        "on Computer Vision and Pattern Recognition (CVPR); 2005. Vol. 2, p. 60-65."
    ),
    "Burgess 1994": (
        "Burgess AE. Statistically defined backgrounds: performance of a modified nonprewhitening observer model. "
        "J Opt Soc Am A 1994;11:1237-1242."
    ),
    "Chakraborty and Zhai 2016": (
        "Chakraborty DP, Zhai X. On the meaning of the weighted alternative free-response operating characteristic "
        "figure of merit. Med Phys 2016;43:2548-2557."
    ),
    "Chambolle 2004": (
        "Chambolle A. An algorithm for total variation minimization and applications. J Math Imaging Vis 2004;20:89-97."
    ),
    "Clarkson 2019": (
        "Clarkson E. Risk analysis, ideal observers, and receiver operating characteristic curves for tasks that "
        "combine detection and estimation. J Med Imaging 2019;6:015502."
    ),
    "Cohen 1960": "Cohen J. A coefficient of agreement for nominal scales. Educ Psychol Meas 1960;20:37-46.",
    "Cohen 1968": (
        "Cohen J. Weighted kappa: nominal scale agreement with provision for scaled disagreement or partial credit. "
        "Psychol Bull 1968;70:213-220."
    ),
    "Conger 1980": (
        "Conger AJ. Integration and generalization of kappas for multiple raters. Psychol Bull 1980;88:322-328."
    ),
    "DeLong et al. 1988": (
        "DeLong ER, DeLong DM, Clarke-Pearson DL. Comparing the areas under two or more correlated receiver operating "
        "characteristic curves: a nonparametric approach. Biometrics 1988;44:837-845."
    ),
    "Dorfman and Alf 1969": (
        "Dorfman DD, Alf E. Maximum-likelihood estimation of parameters of signal-detection theory and determination "
        "of confidence intervals: rating-method data. J Math Psychol 1969;6:487-496."
    ),
    "Fleiss 1971": "Fleiss JL. Measuring nominal scale agreement among many raters. Psychol Bull 1971;76:378-382.",
    "Gallas and Barrett 2003": (
        "Gallas BD, Barrett HH. Validating the use of channels to estimate the ideal linear observer. "
        "J Opt Soc Am A 2003;20:1725-1738."
    ),
    "Gallas et al. 2009": (
        "Gallas BD, Bandos A, Samuelson FW, Wagner RF. A framework for random-effects ROC analysis: biases with the "
        "bootstrap and other variance estimators. Commun Stat Theory Methods 2009;38:2586-2603."
    ),
    "Hanley and McNeil 1982": (
        "Hanley JA, McNeil BJ. The meaning and use of the area under a receiver operating characteristic (ROC) curve. "
        "Radiology 1982;143:29-36."
    ),
    "Hillis 2007": (
        "Hillis SL. A comparison of denominator degrees of freedom methods for multiple observer ROC analysis. "
        "Stat Med 2007;26:596-619."
    ),
    "Holm 1979": "Holm S. A simple sequentially rejective multiple test procedure. Scand J Stat 1979;6:65-70.",
    "Kupinski et al. 2003": (
        "Kupinski MA, Hoppin JW, Clarkson E, Barrett HH. Ideal-observer computation in medical imaging with use of "
        "Markov-chain Monte Carlo techniques. J Opt Soc Am A 2003;20:430-438."
    ),
    "Myers and Barrett 1987": (
        "Myers KJ, Barrett HH. Addition of a channel mechanism to the ideal-observer model. "
        "J Opt Soc Am A 1987;4:2447-2457."
    ),
    "Obuchowski and Rockette 1995": (
        "Obuchowski NA, Rockette HE. Hypothesis testing of diagnostic accuracy for multiple readers and multiple "
        "tests: an ANOVA approach with dependent observations. Commun Stat Simul Comput 1995;24:285-308."
    ),
    "Peirce et al. 2019": (
        "Peirce J, Gray JR, Simpson S, MacAskill M, Höchenberger R, Sogo H, Kastman E, Lindeløv JK. PsychoPy2: "
        "experiments in behavior made easy. Behav Res Methods 2019;51:195-203."
    ),
    "Rolland and Barrett 1992": (
        "Rolland JP, Barrett HH. Effect of random background inhomogeneity on observer detection performance. "
        "J Opt Soc Am A 1992;9:649-658."
    ),
    "Shrout and Fleiss 1979": (
        "Shrout PE, Fleiss JL. Intraclass correlations: uses in assessing rater reliability. "
        "Psychol Bull 1979;86:420-428."
    ),
    "Wilson 1927": (
        "Wilson EB. Probable inference, the law of succession, and statistical inference. "
        "J Am Stat Assoc 1927;22:209-212."
    ),
}


def references_in(text: str) -> list[str]:
    """The works that a text cites, in alphabetical order."""
    return sorted(reference for citation, reference in _REFERENCES.items() if citation in text)
