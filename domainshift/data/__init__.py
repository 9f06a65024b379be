"""Data for training and evaluation: the papers' benchmarks, a user's own files and the sample.

Importing this package imports no backend; each format's library is imported where it is used.
"""

from domainshift.data.benchmarks import DIGIT_TARGETS
from domainshift.data.domains import Domain, Source, Target
from domainshift.data.form import Form
from domainshift.data.gallery import Gallery
from domainshift.data.iou import IGNORED
from domainshift.data.loading import (
    existing_folder,
    load,
    load_source,
    load_target,
    load_unlabelled,
    title_of,
)
from domainshift.data.moons import make_moons
from domainshift.data.office import load_office
from domainshift.data.people import load_people
from domainshift.data.sample import SAMPLE_SOURCE, SAMPLE_TARGETS
from domainshift.data.sample_scenes import make_scenes
from domainshift.data.scene_loading import load_scenes, load_unlabelled_scenes
from domainshift.data.scenes import SCENE_SIZE, Scenes, SceneTarget
from domainshift.data.synthia import synthia_sequences

__all__ = [
    "DIGIT_TARGETS",
    "IGNORED",
    "SAMPLE_SOURCE",
    "SAMPLE_TARGETS",
    "SCENE_SIZE",
    "Domain",
    "Form",
    "Gallery",
    "SceneTarget",
    "Scenes",
    "Source",
    "Target",
    "existing_folder",
    "load",
    "load_office",
    "load_people",
    "load_scenes",
    "load_source",
    "load_target",
    "load_unlabelled",
    "load_unlabelled_scenes",
    "make_moons",
    "make_scenes",
    "synthia_sequences",
    "title_of",
]
