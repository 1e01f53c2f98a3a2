"""A detection Mean Teacher and a semi-supervised GAN, as the tutorials lead to: fp32 and a DataLoader.

It imports nothing of pupiltune.
"""

import copy
import itertools
from pathlib import Path
from xml.etree import ElementTree

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision import tv_tensors
from torchvision.datasets import ImageFolder
from torchvision.io import decode_image
from torchvision.models.detection import FCOS
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone
from torchvision.ops.feature_pyramid_network import LastLevelP6P7
from torchvision.transforms import v2

LOADER_WORKERS = 2


def batches(frames, config, collate=None):
    count = config["batch_size"] // 2
    sampler = RandomSampler(frames, num_samples=count * config["steps"])
    return iter(DataLoader(frames, count, sampler=sampler, num_workers=LOADER_WORKERS, collate_fn=collate))


def plain_view(size):
    moves = [v2.Resize((size, size)), v2.RandomHorizontalFlip(), v2.RandomVerticalFlip()]
    return v2.Compose([v2.ToImage(), *moves, v2.ToDtype(torch.float32, scale=True)])


class VocFrames(Dataset):
    def __init__(self, folder, size):
        images = {path.stem: path for path in Path(folder).rglob("*.jpg")}
        self.pairs = [
            (images[path.stem], ElementTree.parse(path)) for path in sorted(Path(folder).rglob("*.xml"))
        ]
        self.classes = sorted({name.text for _, tree in self.pairs for name in tree.iterfind("object/name")})
        self.transform = v2.Compose([plain_view(size), v2.SanitizeBoundingBoxes()])

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, index):
        path, tree = self.pairs[index]
        image, found = decode_image(path, "RGB"), tree.findall("object")
        corners = [
            [float(one.findtext(f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax")]
            for one in found
        ]
        target = {
            "boxes": tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=image.shape[1:]),
            "labels": torch.tensor([self.classes.index(one.findtext("name")) for one in found]),
        }
        return self.transform(image, target)


class BoxTeacher:
    def __init__(self, config, device):
        frames, size, self.device = VocFrames(config["data"], config["size"]), config["size"], device
        backbone = resnet_fpn_backbone(
            backbone_name=config["encoder"],
            weights=None,
            norm_layer=nn.BatchNorm2d,
            trainable_layers=5,
            returned_layers=[2, 3, 4],
            extra_blocks=LastLevelP6P7(256, 256),
        )
        self.student = FCOS(backbone, len(frames.classes), size, size, score_thresh=0.5).to(device)
        self.teacher = copy.deepcopy(self.student).eval().requires_grad_(False)
        self.optimizer = torch.optim.AdamW(self.student.parameters(), 5e-4)
        self.labeled, self.unlabeled = (batches(frames, config, list) for _ in range(2))
        self.strong = v2.Compose(
            [v2.ColorJitter(0.4, 0.4, 0.4, 0.05), v2.RandomApply([v2.GaussianBlur(9, (0.1, 1.5))])]
        )

    def step(self, step):
        pairs = next(self.labeled)
        images = [image.to(self.device) for image, _ in pairs]
        targets = [{name: part.to(self.device) for name, part in target.items()} for _, target in pairs]
        unlabeled = [image.to(self.device) for image, _ in next(self.unlabeled)]
        with torch.no_grad():
            guesses = self.teacher(unlabeled)
        hard = [self.strong(image) for image in unlabeled]
        loss = sum(self.student(images, targets).values()) + sum(self.student(hard, guesses).values())
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        for mean, latest in zip(
            self.teacher.state_dict().values(), self.student.state_dict().values(), strict=True
        ):
            if mean.is_floating_point():
                mean.mul_(0.99).add_(latest, alpha=0.01)
        return loss.item()


class Gan:
    def __init__(self, config, device):
        frames, self.device = ImageFolder(config["data"], plain_view(config["size"])), device
        widths, side = [3, 32, 64, 128, 256], config["size"] // 16
        down = [(nn.Conv2d(*pair, 5, 2, 2), nn.LeakyReLU(0.2)) for pair in itertools.pairwise(widths)]
        up = [
            (nn.BatchNorm2d(wide), nn.ReLU(), nn.ConvTranspose2d(wide, narrow, 5, 2, 2, 1))
            for wide, narrow in itertools.pairwise(widths[::-1])
        ]
        features = [nn.Flatten(), nn.Dropout(0.3), nn.Linear(256 * side**2, 100), nn.LeakyReLU(0.2)]
        outputs = nn.Linear(100, len(frames.classes) + 1)
        self.discriminator = nn.Sequential(*itertools.chain(*down), *features, outputs).to(device)
        start = [nn.Linear(100, 256 * side**2), nn.Unflatten(1, (256, side, side))]
        self.generator = nn.Sequential(*start, *itertools.chain(*up), nn.Sigmoid()).to(device)
        self.optimizers = [
            torch.optim.Adam(part.parameters(), 2e-4, (0.5, 0.999))
            for part in (self.discriminator, self.generator)
        ]
        self.labeled, self.unlabeled = batches(frames, config), batches(frames, config)

    def step(self, step):
        images, labels = (part.to(self.device) for part in next(self.labeled))
        real = next(self.unlabeled)[0].to(self.device)
        false = self.generator(torch.randn(len(real), 100, device=self.device))
        loss = F.cross_entropy(self.discriminator(images)[:, :-1], labels)
        loss = loss + self.judged(real, 1.0) + self.judged(false.detach(), 0.0)
        self.descend(self.optimizers[0], loss)
        self.descend(self.optimizers[1], self.judged(false, 1.0))
        return loss.item()

    def judged(self, images, truth):
        realness = self.discriminator(images)[:, -1]
        return F.binary_cross_entropy_with_logits(realness, torch.full_like(realness, truth))

    def descend(self, optimizer, loss):
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
