"""Mean Teacher and its search, as a competent user would write them from the libraries' tutorials.

SMP in fp32, a DataLoader with albumentations, a TorchTrainer for each Tune trial, Optuna, ASHA, and MedPy.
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
from torchvision.transforms.v2.functional import gaussian_blur

LOADER_WORKERS = min(8, os.cpu_count())
PAPER = {
    "lambda": 0.1,
    "alpha": 0.995,
    "noise": "gaussian",
    "sigma": 15,
    "optimizer": "sgd",
    "lr": 0.01,
    "momentum": 0.9,
    "weight_decay": 1e-4,
    "flips": True,
    "quarter_turns": True,
    "pretrained": False,
    "mixed_precision": False,
}


class Frames(Dataset):
    def __init__(self, split, config, *, labeled, augment):
        labels = {path.stem: path for path in Path(split, "labels").iterdir()}
        images = sorted(Path(split, "images").iterdir())
        self.pairs = [(path, labels.get(path.stem)) for path in images if (path.stem in labels) == labeled]
        self.pairs = self.pairs or [(path, None) for path in images]
        size, moves = config["size"], []
        if augment:
            moves += [A.HorizontalFlip(), A.VerticalFlip()] * config["flips"]
            moves += [A.RandomRotate90(p=1)] * config["quarter_turns"]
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
    frames = Frames(Path(config["data"], "train"), config, labeled=labeled, augment=True)
    count = config["batch_size"] // 2
    sampler = RandomSampler(frames, num_samples=count * config["steps"])
    pinned = torch.cuda.is_available()
    return iter(DataLoader(frames, count, sampler=sampler, num_workers=LOADER_WORKERS, pin_memory=pinned))


class MeanTeacher:
    def __init__(self, config, device, prepare=lambda model: model):
        self.config = config = PAPER | config
        self.device = torch.device(device)
        model = smp.Unet(
            config["encoder"], encoder_weights=config["pretrained"] or None, classes=config["classes"]
        )
        self.teacher = copy.deepcopy(model).to(device).requires_grad_(False)
        self.student = prepare(model.to(device))
        given = {
            "params": self.student.parameters(),
            "lr": config["lr"],
            "weight_decay": config["weight_decay"],
        }
        if config["optimizer"] == "sgd":
            self.optimizer = torch.optim.SGD(**given, momentum=config["momentum"])
        else:
            self.optimizer = torch.optim.AdamW(**given, betas=(config["momentum"], 0.999))
        self.schedule = torch.optim.lr_scheduler.PolynomialLR(self.optimizer, config["steps"], power=0.9)
        self.dice = smp.losses.DiceLoss("multiclass")
        self.labeled, self.unlabeled = batches(config, labeled=True), batches(config, labeled=False)

    def noisy(self, images):
        config = self.config
        if config["noise"] == "gaussian":
            return images + torch.randn_like(images).clamp(-2, 2) * (config["sigma"] / 255 / 0.226)
        if config["noise"] == "blur":
            return gaussian_blur(images, config["kernel"])
        if config["noise"] == "impulse":
            draws, fraction = torch.rand_like(images), config["fraction"]
            return torch.where(draws < fraction, ((draws < fraction / 2).float() - 0.449) / 0.226, images)
        return images

    def step(self, step):
        config = self.config
        images, masks = (part.to(self.device, non_blocking=True) for part in next(self.labeled))
        unlabeled = next(self.unlabeled).to(self.device, non_blocking=True)
        progress = (step / config["steps"] - 1 / 16) * 40
        weight = config["lambda"] * math.exp(-5 * (1 - min(progress, 1)) ** 2) if progress >= 0 else 0
        with torch.autocast(self.device.type, torch.bfloat16, enabled=config["mixed_precision"]):
            logits = self.student(torch.cat([images, self.noisy(unlabeled)])).float()
            with torch.no_grad():
                target = self.teacher(unlabeled).float().softmax(1)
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
        frames = Frames(Path(self.config["data"], "val"), self.config, labeled=True, augment=False)
        dice, hd95 = [], []
        self.student.eval()
        for image, label in DataLoader(frames, num_workers=LOADER_WORKERS):
            label = label[0].numpy()
            logits = F.interpolate(self.student(image.to(self.device)), label.shape, mode="bilinear")
            mask = logits.argmax(1)[0].cpu().numpy()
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
    torch.manual_seed(config["seed"])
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


def space(draw):
    """That of the preset `mean-teacher`, but for the batch size."""
    draw.suggest_float("lambda", 0.01, 10, log=True)
    draw.suggest_categorical("alpha", [0.9, 0.99, 0.995, 0.999])
    noise = draw.suggest_categorical("noise", ["gaussian", "blur", "impulse", "none"])
    if noise == "gaussian":
        draw.suggest_float("sigma", 2, 30)
    elif noise == "blur":
        draw.suggest_categorical("kernel", [3, 5, 7])
    elif noise == "impulse":
        draw.suggest_float("fraction", 0.01, 0.05)
    is_sgd = draw.suggest_categorical("optimizer", ["sgd", "adamw"]) == "sgd"
    draw.suggest_float("lr", *((3e-3, 0.2) if is_sgd else (1e-4, 5e-3)), log=True)
    draw.suggest_float("momentum", 0.8, 0.97)
    draw.suggest_float("weight_decay", 1e-5, 1e-3 if is_sgd else 0.1, log=True)
    draw.suggest_categorical("flips", [True, False])
    draw.suggest_categorical("quarter_turns", [True, False])


def search(config, trials, *, first, first_rung):
    """Tries the points in `first` and then Optuna's, on a Ray that has been started. Returns each validation's report."""
    from ray import tune
    from ray.tune.schedulers import ASHAScheduler
    from ray.tune.search.optuna import OptunaSearch

    scheduler = ASHAScheduler(
        "step", max_t=max(config["steps"], first_rung), grace_period=first_rung, stop_last_trials=False
    )
    reports = []

    class Keeper(tune.Callback):
        def on_trial_result(self, result, **_):
            reports.append(dict(result))

    goal = {"metric": "dice", "mode": "max"}
    results = tune.Tuner(
        # The trial's own process only waits, so all cores are left to its worker.
        tune.with_resources(lambda drawn: trial(config | drawn), tune.PlacementGroupFactory([{"memory": 1}])),
        tune_config=tune.TuneConfig(
            **goal,
            scheduler=scheduler,
            search_alg=OptunaSearch(
                space, **goal, points_to_evaluate=[PAPER | point for point in first], seed=config["seed"]
            ),
            max_concurrent_trials=1,
            num_samples=trials,
        ),
        run_config=tune.RunConfig(storage_path=config["out"], verbose=0, callbacks=[Keeper()]),
    ).fit()
    assert not results.errors, results.errors
    return reports
