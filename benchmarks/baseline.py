"""Mean Teacher and its search, as a competent user would write them from the libraries' tutorials.

SMP in fp32, a DataLoader with albumentations, a TorchTrainer for each Tune trial, ASHA, and MedPy.
It imports nothing of pupiltune.
"""

import copy
import math
import os
import tempfile
from pathlib import Path

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as A
import cv2
import numpy as np
import segmentation_models_pytorch as smp
import torch
import torch.nn.functional as F
from albumentations.pytorch import ToTensorV2
from medpy.metric import binary
from torch.utils.data import DataLoader, Dataset, RandomSampler

LOADER_WORKERS = 2


class Frames(Dataset):
    def __init__(self, split, size, *, labeled, augment):
        labels = {path.stem: path for path in Path(split, "labels").iterdir()}
        images = sorted(Path(split, "images").iterdir())
        self.pairs = [(path, labels.get(path.stem)) for path in images if (path.stem in labels) == labeled]
        self.pairs = self.pairs or [(path, None) for path in images]
        moves = [A.HorizontalFlip(), A.VerticalFlip(), A.RandomRotate90(p=1)] if augment else []
        self.transform = A.Compose([A.Resize(size, size), *moves, A.Normalize(), ToTensorV2()])
        self.augment = augment

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, index):
        image_path, label_path = self.pairs[index]
        image = cv2.cvtColor(cv2.imread(str(image_path)), cv2.COLOR_BGR2RGB)
        if label_path is None:
            return self.transform(image=image)["image"]
        mask = cv2.imread(str(label_path), cv2.IMREAD_GRAYSCALE)
        if not self.augment:
            return self.transform(image=image)["image"], mask
        sample = self.transform(image=image, mask=mask)
        return sample["image"], sample["mask"].long()


def batches(config, *, labeled):
    frames = Frames(Path(config["data"], "train"), config["size"], labeled=labeled, augment=True)
    count = config["batch_size"] // 2
    sampler = RandomSampler(frames, num_samples=count * config["steps"])
    pinned = torch.cuda.is_available()
    return iter(DataLoader(frames, count, sampler=sampler, num_workers=LOADER_WORKERS, pin_memory=pinned))


class MeanTeacher:
    def __init__(self, config, device, prepare=lambda model: model):
        self.config, self.device = config, device
        model = smp.Unet(config["encoder"], encoder_weights=None, classes=config["classes"])
        self.teacher = copy.deepcopy(model).to(device).requires_grad_(False)
        self.student = prepare(model.to(device))
        self.optimizer = torch.optim.SGD(
            self.student.parameters(), config["lr"], momentum=0.9, weight_decay=1e-4
        )
        self.schedule = torch.optim.lr_scheduler.PolynomialLR(self.optimizer, config["steps"], power=0.9)
        self.dice = smp.losses.DiceLoss("multiclass")
        self.labeled, self.unlabeled = batches(config, labeled=True), batches(config, labeled=False)

    def step(self, step):
        config = self.config
        images, masks = (part.to(self.device) for part in next(self.labeled))
        unlabeled = next(self.unlabeled).to(self.device)
        noisy = unlabeled + torch.randn_like(unlabeled).clamp(-2, 2) * (config["sigma"] / 255 / 0.226)
        logits = self.student(torch.cat([images, noisy]))
        with torch.no_grad():
            target = self.teacher(unlabeled).softmax(1)
        progress = (step / config["steps"] - 1 / 16) * 40
        weight = config["lambda"] * math.exp(-5 * (1 - min(progress, 1)) ** 2) if progress >= 0 else 0
        known, unknown = logits[: len(images)], logits[len(images) :]
        loss = (F.cross_entropy(known, masks) + self.dice(known, masks)) / 2
        loss = loss + weight * F.mse_loss(unknown.softmax(1), target)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.schedule.step()
        with torch.no_grad():
            for average, current in zip(self.teacher.parameters(), self.student.parameters(), strict=True):
                average.mul_(config["alpha"]).add_(current, alpha=1 - config["alpha"])
        return loss.item()

    @torch.no_grad()
    def validate(self, *, distances):
        frames = Frames(Path(self.config["data"], "val"), self.config["size"], labeled=True, augment=False)
        dice, hd95 = [], []
        self.student.eval()
        for image, label in DataLoader(frames, num_workers=LOADER_WORKERS):
            label = label[0].numpy()
            small = self.student(image.to(self.device)).argmax(1)[0].byte().cpu().numpy()
            mask = cv2.resize(small, label.shape[::-1], interpolation=cv2.INTER_NEAREST)
            present = [index for index in range(1, self.config["classes"]) if (label == index).any()]
            dice += (
                [np.mean([binary.dc(mask == index, label == index) for index in present])] if present else []
            )
            if distances:
                hd95 += [
                    binary.hd95(mask == index, label == index) for index in present if (mask == index).any()
                ]
        self.student.train()
        return {"dice": float(np.mean(dice)), "hd95": float(np.mean(hd95 or [0]))}


def train_loop(config):
    import ray.train.torch

    torch.set_num_threads(config["threads"])
    method = MeanTeacher(config, ray.train.torch.get_device(), ray.train.torch.prepare_model)
    for step in range(1, config["steps"] + 1):
        method.step(step - 1)
        is_last = step == config["steps"]
        if is_last or step % math.ceil(config["steps"] / 4) == 0:
            metrics = method.validate(distances=is_last) | {"step": step}
            with tempfile.TemporaryDirectory() as folder:
                torch.save(method.student.state_dict(), Path(folder, "model.pt"))
                ray.train.report(metrics, checkpoint=ray.train.Checkpoint.from_directory(folder))


def trial(config):
    import ray.train.torch
    from ray import tune
    from ray.tune.integration.ray_train import TuneReportCallback

    ray.train.torch.TorchTrainer(
        train_loop,
        train_loop_config=config,
        scaling_config=ray.train.ScalingConfig(
            use_gpu=config["gpu"], resources_per_worker={"CPU": config["threads"], "GPU": int(config["gpu"])}
        ),
        run_config=ray.train.RunConfig(
            name=tune.get_context().get_trial_id(),
            storage_path=config["out"],
            callbacks=[TuneReportCallback()],
        ),
    ).fit()


def search(config, trials, *, first_rung):
    """Runs the listed trials on a Ray that has been started. Returns each one's last metrics."""
    from ray import tune
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search import BasicVariantGenerator

    scheduler = ASHAScheduler(
        "step", max_t=max(config["steps"], first_rung), grace_period=first_rung, stop_last_trials=False
    )
    results = tune.Tuner(
        # The trial's own process only waits, so all cores are left to its worker.
        tune.with_resources(trial, tune.PlacementGroupFactory([{"memory": 1}])),
        param_space=config | {key: tune.choice([point[key] for point in trials]) for key in trials[0]},
        tune_config=tune.TuneConfig(
            metric="dice",
            mode="max",
            scheduler=scheduler,
            search_alg=BasicVariantGenerator(points_to_evaluate=trials, max_concurrent=1),
            num_samples=len(trials),
        ),
        run_config=tune.RunConfig(storage_path=config["out"], verbose=0),
    ).fit()
    assert not results.errors, results.errors
    return [result.metrics for result in results]
