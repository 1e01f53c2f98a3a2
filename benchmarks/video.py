"""From a video file to an overlay file: `predict` against a plain loop of OpenCV and torch.

python benchmarks/video.py RUN [--video FILE | --images FOLDER] [--frames 360] [--only speed agreement memory]

Without a video it films one: the images, or generated eyes, each drifting for a second at 1024×768.
"""

import argparse
import resource
import time
from pathlib import Path

import av
import cv2
import numpy as np

import pupiltune
from harness import in_own_process, workspace

HEIGHT, WIDTH, RATE = 768, 1024, 30


def film(images, path, frames):
    stills = [cv2.resize(cv2.imread(str(image)), (WIDTH, HEIGHT)) for image in images]
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "superfast"}, width=WIDTH, height=HEIGHT)
        for number in range(frames):
            turn = cv2.getRotationMatrix2D((WIDTH / 3, HEIGHT / 2), number % RATE / 3, 1)
            still = stills[number // RATE % len(stills)]
            frame = cv2.warpAffine(still, turn, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "bgr24")))
        container.mux(stream.encode(None))


def repeated(video, path, times):
    with av.open(str(path), "w") as container:
        stream = None
        for turn in range(times):
            with av.open(str(video)) as source:
                track = source.streams.video[0]
                stream = stream or container.add_stream_from_template(track)
                for packet in source.demux(track):
                    if packet.size:
                        packet.pts, packet.dts = (
                            at + turn * track.duration for at in (packet.pts, packet.dts)
                        )
                        packet.stream = stream
                        container.mux(packet)


def plain_loop(run, video, out):
    import torch
    from safetensors.torch import load_file

    from pupiltune.study_folder import trained_run
    from pupiltune_trainables.models.network import untrained_network

    start, folder = time.perf_counter(), trained_run(run)
    config, classes = folder.config(), len(folder.record().classes)
    network = untrained_network(config.model, classes, config.data.shape).eval()
    network.load_state_dict(load_file(folder.weights_file))
    colours = np.random.default_rng(0).integers(256, size=(256, 1, 3), dtype=np.uint8)
    reader, frames = cv2.VideoCapture(str(video)), 0
    size = int(reader.get(cv2.CAP_PROP_FRAME_WIDTH)), int(reader.get(cv2.CAP_PROP_FRAME_HEIGHT))
    writer = cv2.VideoWriter(str(out), cv2.VideoWriter_fourcc(*"mp4v"), reader.get(cv2.CAP_PROP_FPS), size)
    while (frame := reader.read()[1]) is not None:
        small = cv2.cvtColor(cv2.resize(frame, config.data.shape[::-1]), cv2.COLOR_BGR2RGB)
        with torch.no_grad():
            logits = network(torch.from_numpy(small).permute(2, 0, 1)[None].float())
        # Enlarging the ids is cheaper than enlarging the logits, as `predict` does.
        mask = cv2.resize(logits[0].argmax(0).byte().numpy(), size, interpolation=cv2.INTER_NEAREST)
        writer.write(cv2.addWeighted(frame, 0.65, cv2.applyColorMap(mask, colours), 0.35, 0))
        frames += 1
    writer.release()
    return frames, time.perf_counter() - start


def ours(run, video, out, exact=False, masks=False):
    """As for the plain loop, the clock starts once torch is imported, and before the model is loaded."""
    import pupiltune_trainables.inference.predicting  # noqa: F401

    start = time.perf_counter()
    frames = pupiltune.predict(run, video, out=out, exact=exact, masks=masks).frames
    return frames, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def speed(run, video, scratch):
    frames, plain = in_own_process(plain_loop, run, video, scratch / "plain.mp4")
    print(f"Plain loop: {frames / plain:.1f} frames a second")
    for title in ("First video of this model", "Any later one"):
        frames, seconds, _ = in_own_process(ours, run, video, scratch / "ours.mp4")
        print(f"{title}: {frames / seconds:.1f} frames a second, {plain / seconds:.2f} times the plain loop")


def agreement(run, video, scratch):
    """Of the written masks with fp32 torch, on every tenth frame."""
    in_own_process(ours, run, video, scratch / "checked.mp4", False, True)
    model, shares, overlaps = pupiltune.load(run, overrides={"train.precision": "fp32"}), [], []
    with av.open(str(video)) as container:
        for number, frame in enumerate(container.decode(video=0)):
            if number % 10 == 5:
                exact = model(frame.to_ndarray(format="rgb24"))
                quick = cv2.imread(str(scratch / "checked-masks" / f"{number:06}.png"), cv2.IMREAD_UNCHANGED)
                shares.append(np.mean(exact == quick))
                pairs = [(exact == index, quick == index) for index in range(1, len(model.classes))]
                overlaps.append([(2 * (a & b).sum(), a.sum() + b.sum()) for a, b in pairs])
    shared, total = np.sum(overlaps, 0).T
    print(f"Pixels as in torch: {np.mean(shares):.3%} over {len(shares)} frames, the worst {min(shares):.3%}")
    print(f"Dice between the two, in the worst class: {min(shared[total > 0] / total[total > 0]):.4f}")


def memory(run, video, scratch):
    repeated(video, scratch / "long.mp4", 10)
    for path in (video, video, scratch / "long.mp4"):  # the first may have to convert the model
        frames, _, peak = in_own_process(ours, run, path, scratch / f"{path.stem}-overlay.mp4")
        print(f"Peak memory over {frames} frames: {peak:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--video", type=Path)
    parser.add_argument("--images", type=Path)
    parser.add_argument("--frames", type=int, default=360)
    parts = {part.__name__: part for part in (speed, agreement, memory)}
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    with workspace() as scratch:
        if not (video := options.video):
            from pupiltune_trainables.data.synthetic import write_videos

            if not (images := options.images):
                write_videos(scratch, videos={"test": 5}, frames=4, shape=(HEIGHT, WIDTH), seed=1)
                images = scratch / "test" / "images"
            stills = sorted(images.iterdir())
            film(
                stills[:: max(1, len(stills) * RATE // options.frames)],
                video := scratch / "in.mp4",
                options.frames,
            )
        for name in options.only:
            parts[name](options.run, video, scratch)


if __name__ == "__main__":
    main()
